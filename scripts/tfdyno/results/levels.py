"""Where a series of rates changes from one level to another, and stays there."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_SHORTEST = 2  # runs on a level, since one alone may be a bad night
_UNUSUAL = 3  # steps that are not taken for noise: into a bad night, out of it, and a change
_RARE = 5  # standard errors. A long history has thousands of places to try
_SIGMA_A_STEP = math.sqrt(math.pi) / 2  # of normal noise, by its mean step from one to the next


def changes(rates: Sequence[float], threshold: float) -> list[tuple[int, float]]:
    """The index at which each new level begins, and its time as a multiple of the level before."""
    if len(rates) < 2 * _SHORTEST:
        return []
    logs, smallest = np.log(rates), math.log1p(threshold)
    # A median of three takes out a single outlier, and leaves a step where it is.
    padded = np.concatenate([logs[1:2], logs, logs[-2:-1]])
    smooth = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
    usual = np.sort(np.abs(np.diff(logs)))[: -min(_UNUSUAL, len(logs) // 3)]
    noise = _SIGMA_A_STEP * float(usual.mean()) * (1 + 12 / len(logs))  # few steps show little
    edges = [0, *sorted(_splits(smooth, max(noise, 1e-9), smallest)), len(rates)]
    levels = [float(np.median(level)) for level in np.split(logs, edges[1:-1])]
    steps = zip(edges[1:], levels, levels[1:], strict=False)
    return [(at, math.exp(was - now)) for at, was, now in steps if abs(was - now) > smallest]


def _splits(logs: NDArray[np.float64], noise: float, smallest: float) -> Iterator[int]:
    """Splits at the clearest step, and then each part again.

    It compares the runs just before and after a place, in windows of every width, so that a short
    level in a long history is found too.
    """
    sums, parts = np.concatenate([[0], np.cumsum(logs)]), [(0, len(logs))]
    while parts:
        start, end = parts.pop()
        if not len(at := np.arange(start + _SHORTEST, end - _SHORTEST + 1)):
            continue
        widths = 2 ** np.arange(1, (end - start).bit_length() + 1)[:, None]
        before, after = np.minimum(widths, at - start), np.minimum(widths, end - at)
        step = abs((sums[at + after] - sums[at]) / after - (sums[at] - sums[at - before]) / before)
        errors = (step > smallest) * step / noise / np.sqrt(1 / before + 1 / after)
        if (is_rare := errors.max(axis=0) > _RARE).any():
            # A wide window is alike at several places, among which the narrow ones decide.
            yield (
                best := int(at[(is_rare * errors[:3].sum(axis=0) + errors.max(axis=0)).argmax()])
            )
            parts += [(start, best), (best, end)]
