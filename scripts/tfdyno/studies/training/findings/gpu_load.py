"""What NVML's readings say: whether the GPU was held back, and by what."""

from collections.abc import Callable, Iterator

from tfdyno.measure.cases import Case
from tfdyno.studies.limits.findings.health import COOLING, SOME_THROTTLING
from tfdyno.studies.presentation import Evidence, Health, Results

MOSTLY_BUSY = 0.7


def throttling(results: Results) -> Iterator[Evidence]:
    if (share := _most(results, "gpu_throttled")) > SOME_THROTTLING:
        text = (
            "It lowered its clock, for heat or a fault in its power, "
            f"during up to {share:.0%} of training."
        )
        yield Evidence("gpu", Health.BAD, text, COOLING)
    elif (share := _most(results, "gpu_throttled_or_capped")) > SOME_THROTTLING:
        text = (
            f"It lowered its clock, for power or heat, during up to {share:.0%} of training. "
            "Only heat would be a fault; measure again to tell them apart."
        )
        yield Evidence("gpu", Health.OPEN, text)


def power_cap(results: Results) -> Iterator[str]:
    if (share := _most(results, "gpu_power_capped")) > SOME_THROTTLING:
        yield (
            f"The GPU ran at its power cap during up to {share:.0%} of training. "
            "That is normal under a full load."
        )


def bound_by_the_host(results: Results, name_of: Callable[[Case], str]) -> Iterator[str]:
    loads = {r.case: load for r in results if (load := r.typical("gpu_utilisation")) is not None}
    idle: dict[str, list[str]] = {}
    for case, load in loads.items():
        if load < MOSTLY_BUSY:
            how = ", ".join(filter(None, (case.variant, case.params)))
            idle.setdefault(name_of(case), []).append(f"{how} {load:.0%}")
    if not idle:
        return
    busiest = max(loads, key=loads.__getitem__)
    better = "Train a larger model to judge the GPU"
    if loads[busiest] >= MOSTLY_BUSY:
        better = (
            f"Judge the GPU by the {name_of(busiest)} in {busiest.variant} mode, "
            f"which keeps it {loads[busiest]:.0%} busy"
        )
    shares = "; ".join(f"the {name} ({'; '.join(modes)})" for name, modes in idle.items())
    yield (
        f"Some training is bound by the host, and keeps the GPU busy only part of the time: "
        f"{shares}. A faster GPU would not speed it up. {better}."
    )


def _most(results: Results, name: str) -> float:
    return max((result.typical(name) or 0 for result in results), default=0)
