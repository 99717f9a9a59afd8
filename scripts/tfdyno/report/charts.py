"""Vega-Lite charts, rendered here to SVG so that the page needs no script."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import vl_convert
from markupsafe import Markup

from tfdyno.results import formatting
from tfdyno.results.formatting import started
from tfdyno.results.statistics import Estimate
from tfdyno.util.files import JsonObject
from tfdyno.util.text import escaped

# These differ in lightness as well as in hue. Each bar also has its name beside it.
HIGHLIGHT, PLAIN, CEILING, INK = "#2f74b5", "#9dbfdd", "#d4d4d4", "#1c1c1c"
_MARK, _DAY = "#b3400c", {"field": "day"}
_WIDTH, _HEIGHT = 220, 90
_MOST_DOTS = 60
_DESCRIBED_MARK = re.compile(r'<path (aria-label="([^"]*)"[^>]*?)/>')
_STYLE = {
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"},
    "scale": {"bandPaddingInner": 0.25},
}


@dataclass(frozen=True)
class Bar:
    name: str
    rate: Estimate
    colour: str = PLAIN


def rate_bars(bars: Sequence[Bar], unit: str, direction: str = "more is faster") -> Markup:
    """A horizontal bar chart of rates, with a line for each interval."""
    # A wide interval is cut at the edge rather than left to squeeze every bar.
    edge = 1.5 * max(bar.rate.value for bar in bars)
    values = [
        {
            "name": bar.name,
            "value": bar.rate.value,
            "low": bar.rate.low or bar.rate.value,
            "high": min(bar.rate.high or bar.rate.value, edge),
            "figure": formatting.figure(bar.rate.value),
            "colour": bar.colour,
            "description": f"{bar.name}: {formatting.figure(bar.rate.value)} {unit}"
            + (f" ({formatting.interval(bar.rate)})" if bar.rate.low else ""),
        }
        for bar in bars
    ]
    # The browser's font may be wider than the one with which the renderer measures the names.
    room = min(max(85, 7 * max(len(bar.name) for bar in bars)), 290)
    names = {
        "minExtent": room,
        "maxExtent": 290,
        "labelLimit": 250,
        "ticks": False,
        "labelPadding": 6,
    }
    x = {"type": "quantitative", "title": f"{escaped(unit)} ({direction})"}
    layers = [
        {
            "mark": {"type": "bar"},
            "encoding": {
                "x": x | {"field": "value", "axis": {"tickCount": 3, "labelSeparation": 20}},
                "color": {"field": "colour", "type": "nominal", "scale": None},
                "description": {"field": "description"},
            },
        },
        {
            "mark": {"type": "rule", "color": INK, "strokeWidth": 1.5, "aria": False},
            "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}},
        },
        {
            "mark": {"type": "text", "align": "left", "dx": 5, "fontSize": 12, "aria": False},
            "encoding": {"x": x | {"field": "high"}, "text": {"field": "figure"}},
        },
    ]
    y = {"field": "name", "type": "nominal", "sort": None, "title": None, "axis": names}
    return draw(values, layers, {"y": y}, _WIDTH, {"step": 22})


def trend_line(rates: dict[str, float], unit: str, marked: Collection[str] = ()) -> Markup:
    """A line chart of `rates` by run, oldest first, evenly spaced since runs come in bursts.

    The runs in `marked` begin a new level.
    """
    values = [
        {"at": at, "rate": rate, "description": f"{started(run)}: {formatting.figure(rate)} {unit}"}
        for at, (run, rate) in enumerate(rates.items(), start=1)
    ]
    first, last = (started(run)[:10] for run in (next(iter(rates)), next(reversed(rates))))
    x = {
        "field": "at",
        "type": "quantitative",
        "title": f"measurement, from {first} to {last}",
        "scale": {"zero": False, "nice": False},
        "axis": {"tickMinStep": 1, "tickCount": min(5, len(values) - 1), "format": "d"},
    }
    y = {
        "field": "rate",
        "type": "quantitative",
        "title": escaped(unit),
        "axis": {"tickCount": 3, "titlePadding": 14},
    }
    layers: list[JsonObject] = [{"mark": {"type": "line", "color": HIGHLIGHT, "aria": False}}]
    if len(values) <= _MOST_DOTS:
        dots = {"type": "circle", "color": HIGHLIGHT, "size": 50, "opacity": 1}
        layers.append({"mark": dots, "encoding": {"description": {"field": "description"}}})
    starts = [
        {"at": at, "description": f"the level changed at {started(run)}", "day": started(run)[:10]}
        for at, run in enumerate(rates, start=1)
        if run in marked
    ]
    if starts:
        rule = {"type": "rule", "color": _MARK, "strokeWidth": 2, "strokeDash": [4, 3]}
        label = {"type": "text", "color": _MARK, "dy": -7, "aria": False}
        top: JsonObject = {"y": {"value": 0}}
        whole = top | {"y2": {"value": _HEIGHT}, "description": {"field": "description"}}
        layers += [
            {"data": {"values": starts}, "mark": rule, "encoding": whole},
            {"data": {"values": starts[-1:]}, "mark": label, "encoding": top | {"text": _DAY}},
        ]
    return draw(values, layers, {"x": x, "y": y}, 280, _HEIGHT)


def draw(values: Any, layers: Any, encoding: Any, width: int, height: Any) -> Markup:
    """Renders Vega-Lite layers to SVG that can be placed in the page."""
    size = {"width": width, "height": height}
    # The renderer fails on control characters.
    values = [
        {k: escaped(v) if isinstance(v, str) else v for k, v in row.items()} for row in values
    ]
    chart = {"data": {"values": values}, "layer": layers, "encoding": encoding, "config": _STYLE}
    svg = vl_convert.vegalite_to_svg(chart | size)
    # Vega has escaped the descriptions, and a browser shows a <title> as a tooltip.
    svg = _DESCRIBED_MARK.sub(r"<path \1><title>\2</title></path>", svg)
    return Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg))
