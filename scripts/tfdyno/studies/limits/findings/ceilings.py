"""The limits that other results are held against."""

import math

from tfdyno.results.selection import select
from tfdyno.results.summaries import Result
from tfdyno.studies import limits
from tfdyno.studies.presentation import Results

# Of a PCIe lane, in GB/s each way, by PCIe generation.
_RATE_PER_LANE = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
# Times the last cache. A virtual machine may report one where each of its cores has its own.
_BEYOND_CACHE = 8
PRECISION_NAMES = {"tf32": "TF32"}


def precision_of(result: Result) -> str:
    return str(result.case.settings.get("precision", ""))


def rate_of(result: Result) -> float:
    return result.work / result.time


def products(results: Results, device: str) -> dict[str, Result]:
    """The device's fastest matrix product at each precision, of any library."""
    found = select(results, study="limits", workload=limits.MATMUL, device=device)
    by_precision: dict[str, list[Result]] = {}
    for result in found:
        by_precision.setdefault(precision_of(result), []).append(result)
    return {precision: max(own, key=rate_of) for precision, own in by_precision.items()}


def memory(results: Results, device: str) -> Result | None:
    """The best rate that any study's case reached on data that is too large for a cache."""
    own = select(results, study="limits", workload=limits.MEMORY, device=device)
    if not own:
        return None
    beyond = _BEYOND_CACHE * (own[0].typical("cache") or math.inf) / 1e9
    least = 0 if device == "gpu" else min(beyond, own[0].work)  # a GPU's cache is flushed
    return max([*own, *(r for r in _moving(results, device) if r.work >= least)], key=rate_of)


def cache(results: Results, device: str) -> Result | None:
    """The best rate on smaller data, if it beats the memory's."""
    best = max(_moving(results, device), key=rate_of, default=None)
    limit = memory(results, device)
    return best if limit and best and rate_of(best) > rate_of(limit) else None


def _moving(results: Results, device: str) -> list[Result]:
    found = select(results, device=device)
    return [r for r in found if r.unit == "GB/s" and r.case.workload != limits.TRANSFER]


def link_rate(transfer: Result) -> float | None:
    """The most that the PCIe link could carry, in GB/s, or None if it is unknown."""
    generation, width = (transfer.typical(f"pcie_most_{n}") for n in ("generation", "width"))
    return _RATE_PER_LANE.get(round(generation or 0), 0) * (width or 0) or None


def share_of_limit(result: Result, everything: Results) -> float | None:
    case = result.case
    if case.workload == limits.MATMUL:
        return rate_of(result) / rate_of(products(everything, case.device)[precision_of(result)])
    if case.workload == limits.MEMORY and (best := memory(everything, case.device)):
        return rate_of(result) / rate_of(best)
    if case.workload == limits.TRANSFER and (link := link_rate(result)):
        return rate_of(result) / link if rate_of(result) <= link else None  # else it is no PCIe
    return None
