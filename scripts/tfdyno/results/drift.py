"""Judges cases between two runs, where the machine's own speed may have drifted meanwhile."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

from tfdyno.results import conditions, steadiness
from tfdyno.results.conditions import Undisturbed
from tfdyno.results.statistics import Contrast
from tfdyno.results.summaries import Pair
from tfdyno.results.verdicts import (
    FASTER,
    SAME,
    SLOWER,
    UNCLEAR,
    Criteria,
    Judgement,
    Variation,
    judge_contrast,
)

_FEWEST_RUNS, _MOST_RUNS = 4, 30  # of a history, to learn from
_RARE = 3  # standard deviations


def variation_of(earlier: Sequence[tuple[float, float]]) -> Variation | None:
    """From a case's time and the calibration's in each earlier run, oldest first."""
    if len(earlier) < _FEWEST_RUNS:
        return None
    steps = [
        (math.log(time / was), _shift(then, now))
        for (was, then), (time, now) in pairwise(earlier[-_MOST_RUNS:])
    ]
    own = [min(abs(step), abs(step - shift)) for step, shift in steps]
    return Variation(_deviation(own), _deviation([abs(shift) for _, shift in steps]))


def _deviation(steps: Sequence[float]) -> float:
    """Without up to three, as into and out of a bad night and a real change.

    The factor makes up for those, and for how little a few steps show.
    """
    kept = sorted(steps)[: -min(3, len(steps) // 2)]
    return math.sqrt(fmean(step**2 for step in kept)) * (1 + 4 / len(steps))


def _shift(before: float, after: float) -> float:
    return math.log(after / before) if before and after else 0


def judge(pairs: Sequence[Pair], criteria: Criteria) -> Judgement:
    """One verdict for these cases, which share their target. Leaves out those that it can spare."""
    pairs = [pair for pair in pairs if not any(_doubts(pair))] or pairs
    base, new = ([result.undisturbed for result in side] for side in zip(*pairs, strict=True))
    known = [
        variation
        for _, result in pairs
        if (variation := criteria.variations.get((result.measurement.target, result.case.key)))
    ]
    drift = max(
        steadiness.drift_of(base[0].spread, new[0].spread),
        median([each.own for each in known] or [0]),
    )
    contrast = Contrast.pooled(_by_round(new), _by_round(base), drift)
    shift = _excused(pairs, known) if _is_one_machine(pairs[0]) else 0
    found = judge_contrast(contrast, criteria.threshold, shift)
    slower, faster = (
        max(filter(None, side), default="") for side in zip(*map(_doubts, pairs), strict=True)
    )
    # A disturbance that could only have hidden the change leaves the verdict standing.
    if (found.verdict == SLOWER and not slower) or (found.verdict == FASTER and not faster):
        return found
    if not (slower or faster) or (found.verdict == SAME and not faster):
        return found
    return Judgement(
        UNCLEAR,
        found.ratio,
        f"{conditions.DISTURBED}: {slower or faster}",
        rules_out_slowdown=found.rules_out_slowdown and not faster,
    )


def _doubts(pair: Pair) -> tuple[str, str]:
    """Why the new time may seem longer than it is, and why shorter."""
    base, new = (result.undisturbed for result in pair)

    def why(slow: Undisturbed, fast: Undisturbed, names: tuple[str, str]) -> str:
        is_crowded = slow.background > fast.background + slow.tolerance
        if cause := conditions.OTHER_PROGRAMS * is_crowded or slow.too_slow:
            return f"in the {names[0]} run, {cause}"
        return fast.too_fast and f"in the {names[1]} run, {fast.too_fast}"

    return why(new, base, ("new", "base")), why(base, new, ("base", "new"))


def _by_round(cases: Sequence[Undisturbed]) -> list[float]:
    """Cases share their workers and their moment, so a whole round is one observation."""
    levels = [math.log(case.seconds) for case in cases]

    def departures(at: int) -> Iterator[float]:
        for case, level in zip(cases, levels, strict=True):
            if at in case.times:
                yield math.log(case.times[at]) - level

    rounds = sorted({at for case in cases for at in case.times})
    means = [fmean(departures(at)) for at in rounds]
    return [math.exp(fmean(levels) + mean - fmean(means)) for mean in means]


def _excused(pairs: Sequence[Pair], known: Sequence[Variation]) -> float:
    """As much of the calibration's change as a healthy machine's own drift can explain.

    A real slowdown of the machine slows the calibration too, so there is a limit to that.
    """
    shift = median(_shift(*(r.undisturbed.calibration for r in pair)) for pair in pairs)
    most = math.log(conditions.WIDEST)
    if known:
        most = _RARE * median(variation.machine for variation in known)
    most = max(most, *(2 * math.log1p(r.undisturbed.unsteadiness) for r in pairs[0]))
    return math.copysign(min(abs(shift), most), shift)


def _is_one_machine(pair: Pair) -> bool:
    def state(side: int) -> object:
        fingerprint = pair[side].measurement.fingerprint
        hardware, setup = fingerprint.get("hardware"), fingerprint.get("setup", {})
        return hardware and (hardware["cpu"], hardware["usable_cores"], setup.get("CPU governor"))

    return state(0) == state(1)
