"""Estimates on a log scale, since timing noise multiplies rather than adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.special import ndtri, stdtrit

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval."""

    value: float
    low: float | None = None  # one replicate gives no interval
    high: float | None = None
    noise: float = 0  # for a ratio: by what share an unsteady machine's own speed changed

    def divided_into(self, numerator: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(numerator / self.value)
        low, high = numerator / self.high, numerator / self.low
        return replace(self, value=numerator / self.value, low=low, high=high)

    @property
    def factor(self) -> float:
        """A ratio's size, whichever way it points."""
        return max(self.value, 1 / self.value)

    @property
    def differs_from_one(self) -> bool:
        if self.low is None or self.high is None:
            return False
        return not self.low <= 1 <= self.high and self.factor > 1 + self.noise


@dataclass(frozen=True)
class Contrast:
    """The logarithm of a ratio, and how uncertain it is."""

    centre: float
    error: float = 0  # its standard error, from the replicates
    freedom: float = 0  # 0 if there was only one
    drift: float = 0  # a further standard error, which more replicates would not shrink

    @classmethod
    def paired(cls, numerators: Sequence[float], denominators: Sequence[float]) -> "Contrast":
        """Round by round, so that drift which hit both sides cancels."""
        logs = [math.log(a / b) for a, b in zip(numerators, denominators, strict=True)]
        if len(logs) < 2:
            return cls(logs[0])
        return cls(fmean(logs), math.sqrt(_variance(logs) / len(logs)), len(logs) - 1)

    @classmethod
    def of(
        cls, numerators: Sequence[float], denominators: Sequence[float], drift: float = 0
    ) -> "Contrast":
        """Welch's estimate, for samples that were not taken in the same rounds."""
        samples = [[math.log(value) for value in side] for side in (numerators, denominators)]
        centre = fmean(samples[0]) - fmean(samples[1])
        if min(map(len, samples)) < 2:
            return cls(centre)
        errors = [max(_variance(logs) / len(logs), 1e-24) for logs in samples]
        spread = sum(e**2 / (len(logs) - 1) for e, logs in zip(errors, samples, strict=True))
        return cls(centre, math.sqrt(sum(errors)), sum(errors) ** 2 / spread, drift)

    @classmethod
    def pooled(
        cls, numerators: Sequence[float], denominators: Sequence[float], drift: float
    ) -> "Contrast":
        """Student's estimate, which still serves where one side has only two values."""
        welch, sides = cls.of(numerators, denominators, drift), (numerators, denominators)
        if not welch.freedom:
            return welch
        freedom = sum(len(side) - 1 for side in sides)
        squares = sum(_variance([*map(math.log, side)]) * (len(side) - 1) for side in sides)
        error = math.sqrt(squares / freedom * sum(1 / len(side) for side in sides))
        return replace(welch, error=error, freedom=freedom)

    def margin(self, confidence: float) -> float:
        tail = (1 + confidence) / 2
        margin = math.hypot(stdtrit(self.freedom, tail) * self.error, ndtri(tail) * self.drift)
        return min(margin, 99)  # or exp() would overflow

    def estimate(self, confidence: float = _CONFIDENCE) -> Estimate:
        if not self.freedom:
            return Estimate(math.exp(self.centre))
        margin = self.margin(confidence)
        return Estimate(*(math.exp(self.centre + shift) for shift in (0, -margin, margin)))


def _variance(values: Sequence[float]) -> float:
    """The standard library's works in exact fractions, which is too slow for a long history."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def geometric_mean(values: Sequence[float]) -> Estimate:
    """With Student's 95% interval."""
    return Contrast.paired(values, [1] * len(values)).estimate()
