"""How much a machine's own speed changed during a run, as the sentinel saw it."""

from collections.abc import Iterable

from tfdyno.measure.format import Measurement

STEADY = 0.10


def spreads(measurements: Iterable[Measurement]) -> dict[tuple[str, str], float]:
    """By target and run, how much longer the sentinel's slow times were than its fast ones."""
    timings: dict[tuple[str, str], set[float]] = {}
    for measurement in measurements:
        timings.setdefault((measurement.target, measurement.run), set()).update(
            measurement.sentinel
        )
    return {place: _spread(sorted(times)) for place, times in timings.items() if times}


def _spread(times: list[float]) -> float:
    """Without the outer tenths, or a long run would always find one blip."""
    outer = len(times) // 10
    return times[-1 - outer] / times[outer] - 1
