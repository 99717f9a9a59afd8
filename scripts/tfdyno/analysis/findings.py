"""The comparisons that a reader came for. Each rests on an interval that excludes "no change"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tfdyno.analysis.results import Result
from tfdyno.analysis.statistics import Estimate


@dataclass(frozen=True)
class Finding:
    axis: str  # the field of the case in which the two differ
    faster: Result
    slower: Result
    ratio: Estimate


def counterpart(results: Sequence[Result], result: Result, **change: Any) -> Result | None:
    """The measured result that differs from `result` only by `change`."""
    wanted = (result.measurement.target, replace(result.case, **change).key)
    return next(
        (r for r in results if r.seconds and (r.measurement.target, r.case.key) == wanted), None
    )


def headlines(results: Sequence[Result]) -> list[Result]:
    """Graph-mode training at its first settings, and `tuned` at each workload's largest size."""
    chosen: dict[tuple[str, ...], Result] = {}
    for result in (result for result in results if result.seconds):
        case = result.case
        slot = (result.measurement.target, case.study, case.workload, case.device)
        if (case.study, case.variant) == ("training", "graph"):
            chosen.setdefault(slot, result)
        elif (case.variant, case.params) == ("tuned", ""):
            chosen[slot] = max(chosen.get(slot, result), result, key=_work)
    return list(chosen.values())


def _work(result: Result) -> float:
    return result.measurement.replicates[0].work


def find(results: Sequence[Result]) -> list[Finding]:
    findings = []
    for result in headlines(results):
        for axis, value in _questions(results, result):
            if other := counterpart(results, result, **{axis: value}):
                ratio = result.speed_against(other)
                if ratio.differs_from_one and ratio.value < 1:
                    findings.append(Finding(axis, other, result, ratio.divided_into(1)))
                elif ratio.differs_from_one and axis != "params":
                    findings.append(Finding(axis, result, other, ratio))
    return sorted(findings, key=lambda finding: finding.axis != "device")


def _questions(results: Sequence[Result], result: Result) -> Iterator[tuple[str, str]]:
    """The fields to change in a headline's case, each with its other value."""
    if result.case.study != "training":
        yield "variant", "baseline"
        return
    if result.case.device == "gpu":
        yield "device", "cpu"
    yield from (("variant", "eager"), ("variant", "xla"))
    settings = dict.fromkeys(other.case.params for other in results)
    tried = [other for params in settings if (other := counterpart(results, result, params=params))]
    yield "params", max(tried, key=lambda r: r.throughput.value if r.throughput else 0).case.params
