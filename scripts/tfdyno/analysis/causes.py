"""Why one way is slower than another, and which part limits a whole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tfdyno.analysis.results import Result
from tfdyno.analysis.statistics import Estimate


def select(results: Sequence[Result], **fields: Any) -> list[Result]:
    """The measured results whose case has these fields, from the least work to the most."""
    matches = [
        result
        for result in results
        if result.seconds and all(getattr(result.case, k) == v for k, v in fields.items())
    ]
    return sorted(matches, key=lambda result: result.measurement.replicates[0].work)


def ladder(
    results: Sequence[Result], variants: Sequence[str], **fields: Any
) -> list[tuple[str, Estimate]]:
    """What each variant gains on the one before, at the largest size. Empty if one is missing."""
    last = select(results, variant=variants[-1], params="", **fields)[-1:]
    steps = [
        step
        for top in last
        for variant in variants
        for step in select(results, variant=variant, params="", size=top.case.size, **fields)
    ]
    if len(steps) < len(variants):
        return []
    return [(after.case.variant, after.speed_against(before)) for before, after in pairwise(steps)]


@dataclass(frozen=True)
class BreakEven:
    """When smoothing on the GPU beats the CPU, counting the transfers."""

    largest: Result
    wins_from: Result | None = None  # with one pass, at this size and all larger ones
    passes: int | None = None  # otherwise, at the largest size
    never: bool = False


def gpu_break_even(results: Sequence[Result]) -> BreakEven | None:
    """None if rows are missing, or if noise could explain the difference."""

    def one(size: str, variant: str, device: str = "gpu") -> Result | None:
        found = select(
            results, study="kernel", variant=variant, device=device, size=size, params=""
        )
        return found[0] if found else None

    trips = select(results, study="kernel", variant="host", device="gpu")
    pairs = [
        (trip, cpu)
        for trip in trips
        if trip.case.settings["dtype"] == "float32" and (cpu := one(trip.case.size, "tuned", "cpu"))
    ]
    if not pairs:
        return None
    wins_from = None
    for trip, cpu in reversed(pairs):
        if (trip.speed_against(cpu).low or 0) <= 1:
            break
        wins_from = trip
    largest, cpu = pairs[-1]
    if wins_from:
        return BreakEven(largest, wins_from)

    kernel = one(largest.case.size, "tuned")
    if not (kernel and kernel.seconds and cpu.seconds and largest.seconds):
        return None
    ratio = kernel.speed_against(cpu)
    if not ratio.differs_from_one:
        return None
    if ratio.value < 1:
        return BreakEven(largest, never=True)
    # The round trip pays for the first pass, and each further pass saves the same time.
    deficit, saving = (
        a.value - b.value for a, b in pairwise([largest.seconds, cpu.seconds, kernel.seconds])
    )
    return BreakEven(largest, passes=max(2, 2 + math.floor(deficit / saving)))


@dataclass(frozen=True)
class MapGap:
    """Seconds that a per-element `map` spends beyond the fastest direct call, by cause."""

    baseline: Result
    total: Estimate  # how many times slower it is
    per_element: float
    placement: float | None  # None without a GPU result
    retraces: int


def map_gap(results: Sequence[Result], workload: str) -> MapGap | None:
    baselines = select(results, study="pipeline", workload=workload, variant="baseline")
    if not baselines:
        return None
    baseline = baselines[-1]
    batched = select(
        results, study="pipeline", workload=workload, variant="batched", size=baseline.case.size
    )
    seconds = {result.case.device: result.seconds.value for result in batched if result.seconds}
    if "cpu" not in seconds or not baseline.seconds:
        return None
    fastest = min(batched, key=lambda result: seconds[result.case.device])
    return MapGap(
        baseline,
        fastest.speed_against(baseline),
        per_element=max(0, baseline.seconds.value - seconds["cpu"]),
        placement=max(0, seconds["cpu"] - seconds["gpu"]) if "gpu" in seconds else None,
        retraces=round(baseline.typical("retraces") or 0),
    )


def input_headroom(results: Sequence[Result]) -> list[tuple[Result, Estimate]]:
    """For each training step, how many times faster the input delivers than the step consumes."""
    return [
        (step, supply.speed_against(step))
        for supply in select(results, study="pipeline", workload="records", variant="training")
        for step in select(results, study="pipeline", workload="step")
    ]


def fastest_with_code(results: Sequence[Result], workload: str) -> Result | None:
    """The fastest tf.data variant at the largest size."""
    coded = [
        r
        for r in select(results, study="pipeline", workload=workload)
        if r.case.settings.get("code")
    ]
    largest = [result for result in coded if result.case.size == coded[-1].case.size]
    return min(largest, key=lambda r: r.seconds.value if r.seconds else math.inf, default=None)
