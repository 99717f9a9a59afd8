"""Other people's timings of the 12-epoch experiment, to show beside this machine's."""

from collections.abc import Sequence

from tfdyno.analysis.results import Result, by_target
from tfdyno.report import numbers

CREDIT = "published by Peter Sels in 2022, from an older TensorFlow"
_COLUMNS = (("graph", "gpu"), ("eager", "gpu"), ("graph", "cpu"), ("eager", "cpu"))
HEADINGS = ("Machine", "Source", *(f"{mode}, {device.upper()}" for mode, device in _COLUMNS))
_SECONDS = {
    "MacBook Pro, M1 Max": (51.1, 93.9, 238.7, 313.0),
    "Windows PC, Quadro T1000": (82.7, 129.3, 423.3, 665.8),
    "iMac, 2015": (171.3, 290.1, 450.0, 638.7),
}


def classic_table(machine: str, results: Sequence[Result]) -> list[list[str]]:
    """Seconds for the whole fit. Empty unless the experiment was measured."""
    measured = [r for r in results if r.case.workload == "classic" and r.seconds]
    rows = []
    for target, own in by_target(measured).items():
        fits = {(result.case.variant, result.case.device): result.typical("fit") for result in own}
        cells = (f"{fit:.1f}" if (fit := fits.get(key)) else numbers.NOTHING for key in _COLUMNS)
        rows.append([machine if target == "local" else target, "measured", *cells])
    others = [[name, "published", *map(str, seconds)] for name, seconds in _SECONDS.items()]
    return rows + others if rows else []
