"""What the report says of the pipeline study."""

from collections.abc import Iterator

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, largest_of_each_workload, select
from tfdyno.results.summaries import Result
from tfdyno.studies.pipeline import OWN
from tfdyno.studies.presentation import (
    Finding,
    Results,
    Section,
    against_references,
    step_by_step,
    tuned_headlines,
)

_TITLES = {
    "spectrum": "Spectrum of {} rows",
    "function": "Your function on {} rows",
    "records": "Reading {} records",
    "files": "Reading up to {} of your records",
    "step": "Training step on {} examples in memory",
}
_MAPPING, _READING = ("spectrum", "function"), ("records", "files")
# Only where the user's own code or files were timed.
_ADVICE = {
    "function": "Batch before you map.",
    "files": "Parse in batches, and cache what fits in memory.",
}
_READING_STEPS = {
    "batched": "parsing in batches",
    "interleaved": "interleaved shards, parallel parsing and prefetching",
    "tuned": "the cache, from the second epoch on",
}
_UNPARSED_STEPS = _READING_STEPS | {"batched": "batches", "interleaved": "interleaved shards"}
_WARM_CACHE = 0.05  # the share of the files that may come from the disk


def _chart_title(case: Case) -> str:
    return _TITLES.get(case.workload, "Size {}").format(formatting.grouped(case.size))


def _headlines(results: Results) -> list[Result]:
    """The `tuned` cases, or the parallel map for a user's function that cannot be batched."""
    tuned = tuned_headlines(results)
    plain = select(results, variant="parallel", params="")
    covered = {(result.case.workload, result.case.device) for result in tuned}
    rest = (r for r in plain if (r.case.workload, r.case.device) not in covered)
    return [*tuned, *largest_of_each_workload(r for r in rest if r.case.workload in OWN)]


def _findings(results: Results) -> Iterator[Finding]:
    for headline in _headlines(results):
        if headline.case.workload in _READING:
            yield from _reading_and_cache(headline)
        else:
            advice = _ADVICE if headline.case.variant == "tuned" else {}
            yield from against_references(SECTION, [headline], advice)
    yield from _what_limits_training(results)
    for workload, what in (("records", "the shards"), ("files", "your files")):
        own = select(results, workload=workload)
        steps = _READING_STEPS if all(map(_is_parsed, own)) else _UNPARSED_STEPS
        yield from step_by_step(own, f"In reading {what}", steps)
    if not all(map(_is_parsed, results)):
        text = "Your records are neither Examples nor SequenceExamples, so they were not parsed."
        yield Finding(text, may_lead=True)
    for workload in _MAPPING:
        yield from _why_map_is_slow(select(results, workload=workload))
    yield from _page_cache(results)
    replicated = [result for result in select(results) if result.measurement.replicates[1:]]
    for workload in _MAPPING:
        yield from _fastest_map(select(replicated, workload=workload))
    for workload in _READING:
        yield from _fastest_shuffled(select(replicated, workload=workload, variant="shuffled"))


def _is_parsed(result: Result) -> bool:
    return result.typical("parsed") != 0


def _reading_and_cache(tuned: Result) -> Iterator[Finding]:
    """Gives tuned's first pass apart from its later ones, which only read its cache."""
    baseline = tuned.reference
    lead = clear_lead(tuned, baseline)
    if not (baseline and lead and lead.faster is tuned):
        return
    replicates = (r for side in (tuned, baseline) for r in side.measurement.replicates)
    if all(min(replicate.timings.get("first") or [0]) > 0 for replicate in replicates):
        first = tuned.speed_against(baseline, "first")
        work, advice = "reads", ""
        if _is_parsed(tuned):
            work, advice = "reads and parses", _ADVICE.get(tuned.case.workload, "")
        text = (
            f"{SECTION.task(tuned.case)}: in its first pass, which {work}, tuned is "
            f"{formatting.times(first)} as fast as baseline. Later passes come from its cache, "
            f"at {formatting.times(lead.ratio)}. {advice}"
        )
        yield Finding(text.strip(), may_lead=True)


def _what_limits_training(results: Results) -> Iterator[Finding]:
    headroom = [
        (step.case, supply.speed_against(step))
        for supply in select(results, workload="records", variant="training")
        for step in select(results, workload="step")
    ]
    if not headroom:
        return
    step, ratio = min(headroom, key=lambda pair: pair[1].value)
    where = f"the {step.variant.upper()}'s step on the {step.device.upper()}"
    rate = f"the pipeline's rate is {formatting.times(ratio)} that of {where}"
    if ratio.differs_from_one:
        limit = "Compute, not input," if ratio.value > 1 else "Input"
        text = f"{limit} limits training on tfdyno's cached images: {rate}."
        yield Finding(f"{text} For your own job, run tfdyno explain.", may_lead=True)
    elif ratio.low:
        yield Finding(f"Input and compute are too close to call: {rate}.")


def _why_map_is_slow(results: Results) -> Iterator[Finding]:
    """Splits by cause what a per-element `map` takes beyond the fastest direct call."""
    for baseline in select(results, variant="baseline")[-1:]:
        batched = select(results, variant="batched", size=baseline.case.size)
        seconds = {result.case.device: result.time for result in batched}
        if "cpu" not in seconds:
            return
        lead = clear_lead(min(batched, key=lambda result: result.time), baseline)
        if not lead or lead.faster is baseline:
            return
        placement = ""
        if "gpu" in seconds:
            lost = formatting.duration(max(0, seconds["cpu"] - seconds["gpu"]))
            placement = f"placement, {lost}, as map stays on the CPU; "
        retraces = round(baseline.typical("retraces") or 0)
        retracing = f"{retraces} traces while timed" if retraces else "none"
        per_element = formatting.duration(max(0, baseline.time - seconds["cpu"]))
        yield Finding(
            f"{_chart_title(baseline.case)}: map takes {formatting.times(lead.ratio)} the time of "
            f"one batched call. Working element by element costs {per_element} a pass; "
            f"{placement}retracing, {retracing}. "
            "Building the pipeline anew traces again: "
            f"its first pass took {formatting.duration(baseline.typical('first'))}."
        )


def _page_cache(results: Results) -> Iterator[Finding]:
    shares = [share for result in results if (share := result.typical("disk_share")) is not None]
    if shares and max(shares) <= _WARM_CACHE:
        yield Finding("The page cache was warm, so the reading rates say nothing about the disk.")
    elif shares:
        yield Finding("The page cache was not warm: some timed passes read from the disk.")


def _fastest_map(results: Results) -> Iterator[Finding]:
    """Shows the code of the fastest tf.data variant at the largest size."""
    if coded := [result for result in results if result.case.settings.get("code")]:
        best = min(select(coded, size=coded[-1].case.size), key=lambda result: result.time).case
        text = f"{_chart_title(best)}: these lines of tf.data had the best time here."
        yield Finding(text, code=best.settings["code"])


def _fastest_shuffled(results: Results) -> Iterator[Finding]:
    """Shows the code of the plainest shuffled pipeline, unless another clearly beat it."""
    for plain in select(results, params=""):
        leads = filter(None, (clear_lead(other, plain) for other in results if other is not plain))
        best = min([plain, *(lead.faster for lead in leads)], key=lambda result: result.time).case
        text = f"{_chart_title(best)}, shuffled for training: nothing clearly beat these lines."
        later = " Their cache pays from the second epoch on." if "cache" in best.settings else ""
        yield Finding(text + later, code=best.settings.get("code", ""))


SECTION = Section(
    title="Input pipeline",
    introduction=lambda results: (
        "Ways to apply a function to rows, by Dataset.map and by calling it, and ways to read "
        "and parse TFRecords. Baseline works element by element, and tuned works in batches. "
        "The variant called training is tuned, then shuffled and scaled as training needs it."
    ),
    chart_title=_chart_title,
    highlighted=("tuned",),
    time_heading="Pass",
    columns={
        "First pass": ("first_seconds", formatting.duration),
        "Traces": ("traces", formatting.count),
    },
    headlines=_headlines,
    findings=_findings,
    times_tfdyno=True,
    is_own=lambda case: case.workload in OWN,
)
