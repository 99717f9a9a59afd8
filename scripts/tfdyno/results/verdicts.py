"""Whether a ratio of times means anything, for one case or for a pool of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tfdyno.results.statistics import Contrast, Estimate

FASTER, SLOWER, SAME, UNCLEAR = "faster", "slower", "same", "unclear"
CONFIDENCE = 0.99
USUAL_THRESHOLD = 0.12  # at 0.10, 4% of simulated comparisons of equal machines raise an alarm
# Two one-sided tests at 95% each, as is usual for showing that two things are equivalent.
_CONFIDENCE_OF_SAME = 0.90
_NINE_IN_TEN = 0.80  # as an interval, which leaves one in ten on each side


class Variation(NamedTuple):
    """The standard deviation, on a log scale, of a case's change from one run to the next."""

    own: float  # apart from what the calibration did too
    machine: float  # of the calibration


@dataclass(frozen=True)
class Criteria:
    threshold: float = USUAL_THRESHOLD  # the smallest change that matters, as a share
    is_paired: bool = False  # whether the two sides took turns, round by round
    # Whether a busy or slow machine is itself what is looked for, as among a cluster's nodes.
    as_timed: bool = False
    # By target and case, what earlier runs have shown.
    variations: Mapping[tuple[str, str], Variation] = field(default_factory=dict)

    @property
    def allows_for_drift(self) -> bool:
        return not (self.is_paired or self.as_timed)


@dataclass(frozen=True)
class Judgement:
    verdict: str = UNCLEAR
    ratio: Estimate | None = None  # the new time over the base's; None if they were not compared
    reason: str = ""
    detectable: float | None = None  # a slowdown by this share is called one 9 times in 10
    rules_out_slowdown: bool = False  # of the threshold

    @property
    def is_open(self) -> bool:
        """Whether it leaves unanswered if there is a slowdown."""
        return self.verdict == UNCLEAR and not self.rules_out_slowdown


def judge_times(
    base: Sequence[float], new: Sequence[float], drift: float, criteria: Criteria
) -> Judgement:
    """Judges two series of times, each with one time a round.

    `drift` is by how much unpaired ones may differ for no reason.
    """
    contrast = Contrast.paired(new, base) if criteria.is_paired else Contrast.of(new, base, drift)
    return judge_contrast(contrast, criteria.threshold)


def judge_contrast(contrast: Contrast, threshold: float, shift: float = 0) -> Judgement:
    """`shift` is the logarithm of a ratio that the machine alone may have caused."""
    ratio, smallest = contrast.estimate(CONFIDENCE), math.log1p(threshold)
    if ratio.low is None or ratio.high is None:
        return Judgement(UNCLEAR, ratio, "one replicate gives no interval")
    up, down = max(shift, 0), min(shift, 0)
    ratio = Estimate(ratio.value, ratio.low / math.exp(up), ratio.high / math.exp(down))
    needed, narrow = (
        max(smallest, contrast.margin(CONFIDENCE)),
        contrast.margin(_CONFIDENCE_OF_SAME),
    )
    verdict, reason = UNCLEAR, ""
    if contrast.centre - up > needed or contrast.centre - down < -needed:
        verdict = SLOWER if contrast.centre > 0 else FASTER
    elif abs(contrast.centre) + narrow < smallest:
        verdict = SAME
    elif shift * contrast.centre > 0 and abs(shift) > narrow / 2:
        reason = f"a fixed workload also took {math.exp(shift):.2f}× the time"
    elif narrow < smallest / 2:
        reason = "the change is close to the threshold"
    elif contrast.drift > contrast.error:
        reason = "the machine's own speed varied too much"
    else:
        reason = "the replicates vary too much"
    detectable = math.expm1(up + needed + contrast.margin(_NINE_IN_TEN))
    return Judgement(verdict, ratio, reason, detectable, contrast.centre + narrow < smallest)
