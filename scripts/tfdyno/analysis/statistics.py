"""Estimates on a log scale, since timing noise multiplies rather than adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # one replicate gives no interval
    high: float | None = None

    def divided_into(self, numerator: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(numerator / self.value)
        return Estimate(numerator / self.value, numerator / self.high, numerator / self.low)

    @property
    def differs_from_one(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 1 <= self.high


def geometric_mean(values: Sequence[float]) -> Estimate:
    """With Student's 95% interval."""
    logs = [math.log(value) for value in values]
    centre = fmean(logs)
    if len(logs) < 2:
        return Estimate(math.exp(centre))
    margin = stdtrit(len(logs) - 1, (1 + _CONFIDENCE) / 2) * stdev(logs) / math.sqrt(len(logs))
    return Estimate(*(math.exp(centre + shift) for shift in (0, -margin, margin)))


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    """Round by round, so that drift which hit both cases cancels."""
    return geometric_mean([a / b for a, b in zip(numerators, denominators, strict=True)])
