"""One verdict for a study on a device, from all its cases that were measured again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from tfdyno.results import drift, steadiness
from tfdyno.results.summaries import Pair
from tfdyno.results.verdicts import SAME, SLOWER, Criteria, Judgement, judge_times


@dataclass(frozen=True)
class Pool:
    """The joint verdict of a study's cases on one device."""

    example: Pair  # for its targets, study and device
    cases: int
    judgement: Judgement
    is_regression: bool


def place_of(pair: Pair) -> tuple[str, ...]:
    base, new = pair
    targets, case = (base.measurement.target, new.measurement.target), new.case
    return *targets, case.study, case.device, case.backend


def judge_together(pairs: Sequence[Pair], criteria: Criteria) -> Judgement:
    """Cases share their workers and their moment, so a whole round is one observation."""
    if criteria.allows_for_drift:
        return drift.judge(pairs, criteria)
    sides = list(zip(*pairs, strict=True))
    base, new = (_by_round(result.by_round for result in side) for side in sides)
    calibrations = (_by_round(result.measurement.calibration for result in side) for side in sides)
    return judge_times(base, new, steadiness.drift(*calibrations), criteria)


def pool(pairs: Sequence[Pair], criteria: Criteria) -> Pool:
    judgement = judge_together(pairs, criteria)
    lost = "" if criteria.is_paired else _lost_cores(pairs[0])
    if lost and judgement.verdict not in (SAME, SLOWER):
        # Beside another program, one thread can even beat two that wait for each other.
        assert judgement.ratio
        is_slower = judgement.ratio.value > 1 + criteria.threshold
        verdict = SLOWER if is_slower else judgement.verdict
        reason = f"{lost}, which counts as a regression"
        return Pool(pairs[0], len(pairs), replace(judgement, verdict=verdict, reason=reason), True)
    return Pool(pairs[0], len(pairs), judgement, judgement.verdict == SLOWER)


def _by_round(times_by_case: Iterable[Sequence[float]]) -> list[float]:
    """The geometric mean of the cases' times, for each round that all of them had."""
    return list(map(geometric_mean, zip(*filter(None, times_by_case), strict=False)))


def _lost_cores(pair: Pair) -> str:
    before, after = (result.measurement.fingerprint.get("hardware") for result in pair)
    if not (before and after and pair[0].case.device == "cpu" and before["cpu"] == after["cpu"]):
        return ""
    had, has = before["usable_cores"], after["usable_cores"]
    return f"the usable cores fell from {had} to {has}" if has < had else ""
