"""Figures for people: three digits, since the fourth is noise."""

import math
from collections.abc import Callable
from datetime import datetime

from tfdyno.results.statistics import Estimate

NOTHING = "–"


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    if value == 0:
        return "0"
    if not 1e-9 < abs(value) < 1e15:
        return f"{value:.3g}"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    rounded = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if rounded >= 1 else (1e3, "ms") if rounded >= 1e-3 else (1e6, "µs")
    return f"{figure(rounded * scale)} {unit}"


def long_duration(seconds: float, beside: float = 0) -> str:
    """In the unit that people would use for it, or for the seconds that it stands `beside`."""
    units = ((172_800, 86_400, "days"), (5400, 3600, "h"), (100, 60, "min"), (0, 1, "s"))
    size, unit = next((size, unit) for least, size, unit in units if (beside or seconds) >= least)
    return f"{figure(seconds / size)} {unit}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.0%}"


def small_percent(share: float | None) -> str:
    return fine_percent(share) if share and share < 0.1 else percent(share)


def fine_percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}"


def count(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def size(bytes_: float | None) -> str:
    if bytes_ is None:
        return NOTHING
    for scale, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if bytes_ >= 0.9995 * scale:
            return f"{figure(bytes_ / scale)} {unit}"
    return f"{bytes_:.0f} bytes"


def in_unit(unit: str) -> Callable[[float | None], str]:
    known = {"s": duration, "bytes": size, "share": fine_percent}
    return known.get(unit, lambda value: NOTHING if value is None else f"{figure(value)} {unit}")


def grouped(text: str) -> str:
    return f"{int(text):,}" if text.isdecimal() else text


def started(run_name: str) -> str:
    stamp = run_name.partition("-")[0]
    try:
        return f"{datetime.strptime(stamp, '%Y%m%dT%H%M%SZ'):%Y-%m-%d %H:%M:%S} UTC"
    except ValueError:
        return stamp


def times(ratio: Estimate) -> str:
    return f"{figure(ratio.value)}× ({interval(ratio)})"


def gain(ratio: Estimate | None) -> str:
    if ratio is None:
        return NOTHING
    return f"{figure(ratio.value)}×" if ratio.low is None else times(ratio)


def interval(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None:
        return NOTHING
    return f"{figure(estimate.low)} to {figure(estimate.high)}"
