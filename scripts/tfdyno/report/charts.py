"""Vega-Lite charts, rendered here to SVG so that the page needs no script."""

import re
from collections.abc import Sequence
from typing import Any

import vl_convert
from markupsafe import Markup

from tfdyno.analysis.results import Result
from tfdyno.report import numbers

# These differ in lightness as well as in hue. Each bar also has its name beside it.
_OURS, _OTHER, _CEILING, _INK = "#2f74b5", "#9dbfdd", "#d4d4d4", "#1c1c1c"
_HIGHLIGHTED = ("tuned", "command", "graph")
_WIDTH = 220
_DESCRIBED_MARK = re.compile(r'<path (aria-label="([^"]*)"[^>]*?)/>')


def throughput_bars(results: Sequence[Result], ceilings: set[str]) -> Markup:
    """One bar a result, with its interval. The results share a unit."""
    bars = [_bar(result, results, result.case.key in ceilings) for result in results]
    y = {"field": "name", "type": "nominal", "sort": None, "title": None}
    x = {"type": "quantitative", "title": f"{results[0].unit} (more is faster)"}
    # A wide interval is cut at the edge rather than left to squeeze every bar.
    edge = min(max(bar["high"] for bar in bars), 1.5 * max(bar["value"] for bar in bars))
    for bar in bars:
        bar["high"] = min(bar["high"], edge)
    layers = [
        {
            "mark": {"type": "bar"},
            "encoding": {
                "x": x | {"field": "value", "axis": {"tickCount": 3}},
                "color": {"field": "colour", "type": "nominal", "scale": None},
                "description": {"field": "description"},
            },
        },
        {
            "mark": {"type": "rule", "color": _INK, "strokeWidth": 1.5, "aria": False},
            "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}},
        },
        {
            "mark": {"type": "text", "align": "left", "dx": 5, "fontSize": 12, "aria": False},
            "encoding": {"x": x | {"field": "high"}, "text": {"field": "figure"}},
        },
    ]
    specification = {
        "data": {"values": bars},
        "width": _WIDTH,
        "height": {"step": 22},
        "encoding": {
            "y": y
            | {"axis": {"minExtent": 85, "labelLimit": 230, "ticks": False, "labelPadding": 6}}
        },
        "layer": layers,
        "config": {
            "view": {"stroke": None},
            "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"},
            "scale": {"bandPaddingInner": 0.25},
        },
    }
    svg = vl_convert.vegalite_to_svg(specification)
    # Vega has escaped the descriptions, and a browser shows a <title> as a tooltip.
    svg = _DESCRIBED_MARK.sub(r"<path \1><title>\2</title></path>", svg)
    return Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg))


def variant_name(result: Result, group: Sequence[Result]) -> str:
    """With the case's parameters, unless its whole group shares them."""
    differ = len({other.case.params for other in group}) > 1
    return f"{result.case.variant} {result.case.params if differ else ''}".strip()


def _bar(result: Result, group: Sequence[Result], is_ceiling: bool) -> dict[str, Any]:
    rate, case = result.throughput, result.case
    assert rate
    name = variant_name(result, group)
    if any(other.case.device != "cpu" for other in group):
        name += f", {case.device.upper()}"
    bounds = f" ({numbers.interval(rate)})" if rate.low else ""
    return {
        "name": name,
        "value": rate.value,
        "low": rate.low or rate.value,
        "high": rate.high or rate.value,
        "figure": numbers.figure(rate.value),
        "colour": _CEILING if is_ceiling else _OURS if case.variant in _HIGHLIGHTED else _OTHER,
        "description": f"{name}: {numbers.figure(rate.value)} {result.unit}{bounds}",
    }
