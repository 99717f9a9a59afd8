"""How much a machine's own speed changed during a run, as the sentinel saw it."""

from collections.abc import Iterable

from tfdyno.measure.format import Measurement

STEADY = 0.10


def spreads(measurements: Iterable[Measurement]) -> dict[tuple[str, str], float]:
    """By target and run, how much longer the sentinel's slowest time was than its fastest."""
    timings: dict[tuple[str, str], set[float]] = {}
    for measurement in measurements:
        timings.setdefault((measurement.target, measurement.run), set()).update(
            measurement.sentinel
        )
    return {place: max(times) / min(times) - 1 for place, times in timings.items() if times}
