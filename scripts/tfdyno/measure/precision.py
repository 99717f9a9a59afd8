"""Which groups get another round. Only an interval's width decides, never where it lies."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, median, stdev
from typing import TypeVar

from tfdyno.measure.cases import Replicate

Pair = tuple[Sequence[Replicate], Sequence[Replicate]]  # of a case and of its reference
_Group = TypeVar("_Group")


@dataclass(frozen=True)
class Goal:
    rounds: int
    extra_rounds: int = 0  # at most
    margin: float = 0.09  # the half-width that is narrow enough
    confidence: float = 0.95
    extra_share: float = 0.28  # of the first rounds' time, for the extra ones
    whole_rounds: int = 1000  # later ones take only the steady timing
    seconds: float = 0  # in all; up to this, that share does not bind
    most_seconds: float = math.inf  # no round after the first begins if it would end later
    uncounted: Callable[[Replicate], float] = lambda replicate: 0  # seconds, towards that limit

    def spare_seconds(self, first_rounds: float) -> float:
        return max(self.extra_share * first_rounds, self.seconds - first_rounds)

    def margin_of(self, pairs: Sequence[Pair]) -> float:
        """The median half-width of these ratios."""
        margins = []
        for ours, theirs in pairs:
            if len(ours) == len(theirs) > 1:
                logs = [math.log(a.seconds / b.seconds) for a, b in zip(ours, theirs, strict=True)]
                error = stdev(logs) / math.sqrt(len(logs))
                margins.append(_students_t(self.confidence, len(logs) - 1) * error)
        return median(margins or [0])

    def worth_a_round(
        self, margins: Mapping[_Group, float], costs: Mapping[_Group, float], seconds: float
    ) -> list[_Group]:
        """The groups that are still too wide and fit into `seconds`, by what a second gains."""
        chosen = []
        for group in sorted(margins, key=lambda group: -margins[group] / costs[group]):
            if margins[group] > self.margin and costs[group] <= seconds:
                chosen.append(group)
                seconds -= costs[group]
        return chosen


def _students_t(confidence: float, freedom: int) -> float:
    """By a series that is near enough to decide on a round. The caller may lack SciPy."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96)
    return sum(term / freedom**power for power, term in enumerate(terms))
