"""What the report says of the records study."""

from collections.abc import Iterator

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, counterpart
from tfdyno.results.summaries import Result
from tfdyno.studies.presentation import Finding, Results, Section, against, tuned_headlines

_USE = {"split": "Reshard with tfdyno split", "gzip": "Compress with tfdyno split or merge"}
_FOR_EXAMPLES = "Build Examples from whole arrays, with tfdyno.records.write_examples."


def _findings(results: Results) -> Iterator[Finding]:
    for tuned in tuned_headlines(results):
        task, baseline = SECTION.task(tuned.case), tuned.reference
        command = counterpart(results, tuned, variant="command")
        lead = clear_lead(tuned, baseline)
        if tuned.case.workload not in _USE:
            yield from against(task, tuned, baseline, _FOR_EXAMPLES, "a plain copy")
        elif command and baseline and lead and lead.faster is tuned:
            yield Finding(f"{task}: {_as_a_command(command, tuned, baseline)}", may_lead=True)
        else:
            task += ", without the command's start-up"
            yield from against(task, tuned, baseline, "", "a plain copy")


def _as_a_command(command: Result, tuned: Result, baseline: Result) -> str:
    """A sentence on the command's speed with its start-up, and from which size it pays."""
    startup = max(0, command.time - tuned.time)
    even_at = startup / (baseline.time - tuned.time) * tuned.work * 1e6
    return (
        f"the command is {formatting.times(command.speed_against(baseline))} as fast as baseline. "
        f"Its start-up takes {formatting.duration(startup)}, so larger files gain more, up to "
        f"{formatting.times(tuned.speed_against(baseline))}. "
        f"{_USE[tuned.case.workload]} from about {formatting.size(even_at)} on."
    )


def _chart_title(case: Case) -> str:
    if case.workload == "examples":
        return f"Creating {formatting.grouped(case.size)} Examples"
    return f"Splitting {case.size}{' with gzip' if case.workload == 'gzip' else ''}"


def _introduction(results: Results) -> str:
    has = {word for result in results for word in (result.case.workload, result.case.variant)}
    return (
        "One file in the page cache is split into 10 shards, with its CRCs checked. Baseline is "
        "the usual tf.data recipe, with a batch for each shard. Tuned is tfdyno in the same "
        "process, command is tfdyno split with its start-up, and copy is the fastest plain copy."
        + " Shard makes a pass for each shard, and writers is a Python loop." * ("shard" in has)
        + " For Examples, baseline is the tf.train.Example loop." * ("examples" in has)
    )


SECTION: Section = Section(
    title="Records",
    introduction=_introduction,
    chart_title=_chart_title,
    highlighted=("tuned", "command"),
    columns={
        "Of copy": ("of_limit", formatting.percent),
        "Output size": ("output_share", formatting.fine_percent),
    },
    headlines=tuned_headlines,
    findings=_findings,
    times_tfdyno=True,
)
