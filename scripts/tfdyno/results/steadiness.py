"""How much a machine's own speed changed during a run, as the calibration saw it."""

import math
from collections.abc import Iterable, Iterator, Sequence

from tfdyno.results.runs import Measurement

STEADY = 0.10
_DRIFT_A_SPREAD = 0.3  # docs/performance.md has the real repeats that bear this out


def spreads(measurements: Iterable[Measurement]) -> dict[tuple[str, str], float]:
    """By target and run, how much longer the calibration's slow times were than its fast ones."""
    timings: dict[tuple[str, str], set[float]] = {}
    for measurement in measurements:
        timings.setdefault((measurement.target, measurement.run), set()).update(
            measurement.calibration
        )
    return {place: spread(times) for place, times in timings.items() if times}


def drift(base: Sequence[float], new: Sequence[float]) -> float:
    """The standard error, on a log scale, of comparing timings from different moments.

    It is judged from the calibration's times near each side's own timings.
    """
    return drift_of(spread(base), spread(new))


def drift_of(*spreads: float) -> float:
    return math.hypot(*map(math.log1p, spreads)) * _DRIFT_A_SPREAD


def cautions(measurements: Iterable[Measurement]) -> Iterator[str]:
    worst: dict[str, float] = {}
    for (target, _), share in spreads(measurements).items():
        worst[target] = max(share, worst.get(target, 0))
    for target, share in worst.items():
        if share > STEADY:
            yield (
                f"{'The machine' if target == 'local' else target} was not steady: the time of a "
                f"fixed workload varied by {share:.0%}. That cancels between cases that took "
                "turns, but blurs a comparison with another run."
            )


def spread(times: Iterable[float]) -> float:
    """Drops the fastest and slowest tenth, since a long run always has an outlier."""
    ordered = sorted(times) or [1]
    outer = len(ordered) // 10
    return ordered[-1 - outer] / ordered[outer] - 1
