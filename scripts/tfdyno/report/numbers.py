"""Figures for people: three digits, since the fourth is noise."""

import math

from tfdyno.analysis.statistics import Estimate

NOTHING = "–"


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    if value == 0:
        return "0"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    rounded = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if rounded >= 1 else (1e3, "ms") if rounded >= 1e-3 else (1e6, "µs")
    return f"{figure(rounded * scale)} {unit}"


def percent(share: float | None, decimals: int = 0) -> str:
    return NOTHING if share is None else f"{share:.{decimals}%}"


def interval(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None:
        return NOTHING
    return f"{figure(estimate.low)} to {figure(estimate.high)}"
