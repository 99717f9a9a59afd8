"""What the page concludes about each study, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfdyno.analysis import causes
from tfdyno.analysis.findings import find
from tfdyno.analysis.results import Result
from tfdyno.report import numbers, wording
from tfdyno.report.sections import SECTIONS

_GPU_STEPS = {
    "resident": "keeping the data on the GPU",
    "coalesced": "coalescing",
    "shared": "shared-memory tiles",
    "tuned": "wide loads and several rows a thread, in place of the tiles",
}
_READING_STEPS = {
    "batched": "parsing in batches",
    "interleaved": "interleaved shards, parallel parsing and prefetching",
    "tuned": "the cache, from the second epoch on",
}
_SOME_THROTTLING = 0.1
_WARM_CACHE = 0.05  # the share of the files that may come from the disk


@dataclass(frozen=True)
class Note:
    study: str
    text: str
    is_finding: bool = False  # and so a candidate for the top of the page
    code: str = ""


def write(results: Sequence[Result]) -> list[Note]:
    """For one target, in the order of the page's sections and then of importance."""
    notes = [
        *_throttling(results),
        *_break_even(results),
        *(
            Note(finding.faster.case.study, wording.sentence(finding, results), is_finding=True)
            for finding in find([result for result in results if result.case.study in SECTIONS])
        ),
        *_input_limit(results),
        *_ladders(results),
        *_map_gaps(results),
        *_page_cache(results),
        *_fastest_code(results),
    ]
    return sorted(notes, key=lambda note: list(SECTIONS).index(note.study))


def _title(result: Result) -> str:
    return SECTIONS[result.case.study].chart_title(result.case)


def _throttling(results: Sequence[Result]) -> Iterator[Note]:
    share = max((result.typical("gpu_throttled") or 0 for result in results), default=0)
    if share > _SOME_THROTTLING:
        text = (
            f"The GPU lowered its clock, for power or heat, during up to {share:.0%} of training. "
            "Check its cooling and its power limit."
        )
        yield Note("training", text, is_finding=True)


def _input_limit(results: Sequence[Result]) -> Iterator[Note]:
    headroom = causes.input_headroom(results)
    if not headroom:
        return
    step, ratio = min(headroom, key=lambda pair: pair[1].value)
    where = f"the {step.case.variant.upper()}'s step on the {step.case.device.upper()}"
    rate = f"the pipeline's rate is {numbers.times(ratio)} that of {where}"
    if ratio.differs_from_one and ratio.value > 1:
        text = f"Compute, not input, limits training: {rate}. Leave the pipeline as it is."
        yield Note("pipeline", text, is_finding=True)
    elif ratio.differs_from_one:
        text = f"Input limits training: {rate}. More cores would help more than a faster device."
        yield Note("pipeline", text, is_finding=True)
    elif ratio.low:
        yield Note("pipeline", f"Input and compute are too close to call: {rate}.")


def _break_even(results: Sequence[Result]) -> Iterator[Note]:
    if not (answer := causes.gpu_break_even(results)):
        return
    if answer.wins_from:
        text = (
            "With the transfers counted, the GPU smooths faster than the CPU "
            f"from {answer.wins_from.case.size} pixels on. Keep smaller images on the CPU."
        )
    elif answer.never:
        text = (
            f"The GPU never smooths faster than the CPU: at {answer.largest.case.size} pixels "
            "its kernel is slower even without the transfers. Filter on the CPU."
        )
    else:
        text = (
            "With the transfers counted, one pass of smoothing is no faster on the GPU. "
            f"At {answer.largest.case.size} pixels it wins from {answer.passes:,} passes "
            "over data that stays there. For fewer, filter on the CPU."
        )
    yield Note("kernel", text, is_finding=True)


def _ladders(results: Sequence[Result]) -> Iterator[Note]:
    for study, workload, device, subject, meanings in (
        ("kernel", "smooth", "gpu", "On the GPU, at the largest size", _GPU_STEPS),
        ("pipeline", "records", "cpu", "In reading the shards", _READING_STEPS),
        ("pipeline", "files", "cpu", "In reading your files", _READING_STEPS),
    ):
        steps = causes.ladder(
            results, ["baseline", *meanings], study=study, workload=workload, device=device
        )
        if steps and steps[0][1].low:
            gains = (
                f"{meanings[name]}, "
                + (numbers.times(gain) if gain.differs_from_one else "no clear change")
                for name, gain in steps
            )
            yield Note(
                study,
                f"{subject}, each step from baseline multiplies the rate: {'; '.join(gains)}.",
            )


def _map_gaps(results: Sequence[Result]) -> Iterator[Note]:
    for workload in ("spectrum", "function"):
        gap = causes.map_gap(results, workload)
        if not gap or not gap.total.differs_from_one or gap.total.value < 1:
            continue
        placement = "none, as no GPU was measured"
        if gap.placement is not None:
            placement = f"{numbers.duration(gap.placement)}, as map stays on the CPU"
        retracing = f"{gap.retraces} traces while timed" if gap.retraces else "none"
        yield Note(
            "pipeline",
            f"{_title(gap.baseline)}: map takes {numbers.times(gap.total)} the time of one "
            "batched call. "
            f"Working element by element costs {numbers.duration(gap.per_element)} a pass; "
            f"placement, {placement}; retracing, {retracing}. "
            "Building the pipeline anew traces again: "
            f"its first pass took {numbers.duration(gap.baseline.typical('first'))}.",
        )


def _page_cache(results: Sequence[Result]) -> Iterator[Note]:
    shares = [share for result in results if (share := result.typical("disk_share")) is not None]
    if shares and max(shares) <= _WARM_CACHE:
        yield Note(
            "pipeline", "The page cache was warm, so the reading rates say nothing about the disk."
        )
    elif shares:
        yield Note("pipeline", "The page cache was not warm: some timed passes read from the disk.")


def _fastest_code(results: Sequence[Result]) -> Iterator[Note]:
    for workload in ("spectrum", "function", "records", "files"):
        if best := causes.fastest_with_code(results, workload):
            text = f"{_title(best)}: these lines of tf.data had the best time here."
            yield Note("pipeline", text, code=best.case.settings["code"])
