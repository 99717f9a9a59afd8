"""What the report says of the kernel study."""

import math
from collections.abc import Iterator

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, counterpart, select
from tfdyno.studies.presentation import (
    Finding,
    Results,
    Section,
    against,
    step_by_step,
    tuned_headlines,
)

_ADVICE = "Use tfdyno.kernels.smooth, or its methods."
_GPU_STEPS = {
    "resident": "keeping the data on the GPU",
    "coalesced": "coalescing",
    "shared": "shared-memory tiles",
    "tuned": "wide loads and several rows a thread, in place of the tiles",
}


def _chart_title(case: Case) -> str:
    sides = [formatting.grouped(side) for side in case.size.split("x")]
    subject = f"{sides[0]} digits" if len(sides) == 3 else f"{' × '.join(sides)} pixels"
    return f"{'Moving' if case.workload == 'transfer' else 'Smoothing'} {subject}"


def _findings(results: Results) -> Iterator[Finding]:
    if text := _when_the_gpu_wins(results):
        yield Finding(text, may_lead=True)
    for tuned in tuned_headlines(results):
        task = SECTION.task(tuned.case)
        if tuned.case.device == "cpu":
            yield from against(task, tuned, tuned.reference, _ADVICE, "the ceiling")
            continue
        # Baseline transfers its data at every call, and tuned does not, so they are no pair.
        resident, host = (counterpart(results, tuned, variant=v) for v in ("resident", "host"))
        yield from against(f"{task}, with the data there", tuned, resident, _ADVICE, "a plain copy")
        if host:
            yield from against(f"{task}, transfers included", host, host.reference, "", "the link")
    on_gpu = select(results, workload="smooth", device="gpu")
    yield from step_by_step(on_gpu, "On the GPU, at the largest size", _GPU_STEPS)
    yield from _bound_by_the_host(on_gpu)


def _bound_by_the_host(on_gpu: Results) -> Iterator[Finding]:
    bound = [
        (call, result)
        for result in select(on_gpu, variant="tuned")
        if (call := result.typical("call")) and result.time < call / 2
    ]
    if bound:
        call, largest = max(bound, key=lambda pair: pair[1].work)
        yield Finding(
            f"{SECTION.task(largest.case)} is bound by the host: a call takes "
            f"{formatting.duration(call)}, of which the GPU works for "
            f"{formatting.duration(largest.time)}. Give it more images in each call."
        )


def _when_the_gpu_wins(results: Results) -> str | None:
    """A sentence on when the GPU beats the CPU. None if rows are missing, or it is not clear."""
    pairs = [
        (round_trip, cpu)
        for round_trip in select(results, variant="host", device="gpu")
        if round_trip.case.settings.get("dtype") == "float32"
        and (cpu := counterpart(results, round_trip, variant="tuned", device="cpu"))
    ]
    wins_from = None
    for round_trip, cpu in reversed(pairs):
        if (round_trip.speed_against(cpu).low or 0) <= 1:
            break
        wins_from = round_trip.case.size
    if wins_from:
        return (
            "With the transfers counted, the GPU smooths faster than the CPU "
            f"from {wins_from} pixels on. Keep smaller images on the CPU."
        )
    if not pairs:
        return None

    round_trip, cpu = pairs[-1]
    if not (lead := clear_lead(cpu, counterpart(results, round_trip, variant="tuned"))):
        return None
    if lead.faster is cpu:
        return (
            f"The GPU never smooths faster than the CPU: at {cpu.case.size} pixels "
            "its kernel is slower even without the transfers. Filter on the CPU."
        )
    # The round trip pays for the first pass, and each further pass saves the same time.
    a_pass = lead.faster.typical("call") or lead.faster.time
    deficit, saving = round_trip.time - cpu.time, cpu.time - a_pass
    if saving <= 0:
        return (
            f"At {cpu.case.size} pixels, a call to the GPU takes longer than the CPU's whole "
            "work, even without the transfers. Filter on the CPU."
        )
    return (
        "With the transfers counted, one pass of smoothing is no faster on the GPU. "
        f"At {cpu.case.size} pixels it wins from {max(2, 2 + math.floor(deficit / saving)):,} "
        "passes over data that stays there. For fewer, filter on the CPU."
    )


def _introduction(results: Results) -> str:
    on_a_gpu = (
        " On a GPU, only baseline and host include the transfers, and their ceiling is a transfer "
        "both ways at once. The others' time is the GPU's own, and the whole call adds what "
        "Python takes to launch and wait."
    )
    return (
        "The 3×3 mean of one float32 image, or of a batch of 28×28 uint8 digits. Baseline is "
        "the usual first attempt, and tuned is tfdyno's kernel. Copy moves the same bytes "
        "without arithmetic, so it is the ceiling, unless another variant beats it. Data that "
        "fits the processor's cache moves faster than the memory could."
    ) + on_a_gpu * bool(select(results, device="gpu"))


SECTION: Section = Section(
    title="Preprocessing kernel",
    introduction=_introduction,
    chart_title=_chart_title,
    highlighted=("tuned",),
    time_heading="Call",
    columns={
        "Of ceiling": ("of_limit", formatting.percent),
        "Whole call": ("call_seconds", formatting.duration),
        "First call": ("first_seconds", formatting.duration),
    },
    headlines=tuned_headlines,
    findings=_findings,
    times_tfdyno=True,
)
