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


def find(results: Sequence[Result]) -> list[Finding]:
    findings = []
    for result, axis, value in _questions([result for result in results if result.seconds]):
        if other := counterpart(results, result, **{axis: value}):
            ratio = result.speed_against(other)
            if ratio.differs_from_one and ratio.value > 1:
                findings.append(Finding(axis, result, other, ratio))
            elif ratio.differs_from_one:
                findings.append(Finding(axis, other, result, ratio.divided_into(1)))
    return findings


def _questions(measured: Sequence[Result]) -> Iterator[tuple[Result, str, str]]:
    for result in measured:
        if (result.case.study, result.case.variant) == ("training", "graph"):
            if result.case.device == "gpu":
                yield result, "device", "cpu"
            yield result, "variant", "eager"
    largest: dict[tuple[str, ...], Result] = {}
    tuned = (
        result for result in measured if (result.case.variant, result.case.params) == ("tuned", "")
    )
    for result in sorted(tuned, key=lambda result: result.measurement.replicates[0].work):
        case = result.case
        largest[result.measurement.target, case.study, case.workload, case.device] = result
    yield from (
        (result, "variant", "baseline") for result in measured if result in largest.values()
    )
