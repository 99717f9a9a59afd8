"""How a study describes its part of the report: as the `SECTION` of its module `findings`."""

import importlib
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.runs import Run
from tfdyno.results.selection import Lead, clear_lead, ladder, largest_of_each_workload
from tfdyno.results.statistics import Estimate
from tfdyno.results.summaries import Result, by_target, summarise
from tfdyno.studies import STUDIES
from tfdyno.util.files import JsonObject

Results = Sequence[Result]  # of one study on one target
Column = tuple[str, Callable[[float | None], str]]  # its name in the results, and how to write it


@dataclass(frozen=True)
class Finding:
    """A conclusion that the report states, in a sentence or two, perhaps with code."""

    text: str
    may_lead: bool = False  # whether it is a candidate for the top of the page
    code: str = ""
    gain: float = 1  # how many times as fast its advice would make the user, if that is known
    topic: str = ""  # of findings with the same advice, only the one that gains most leads


class Health(Enum):
    """What evidence says of a device. OPEN means that it does not settle the matter."""

    BAD, OPEN, GOOD = range(3)  # from the worst


@dataclass(frozen=True)
class Evidence:
    """One observation on a device's health, such as its rate against its data sheet."""

    device: str
    verdict: Health
    text: str
    fix: str = ""  # this and the gain are for a bad verdict
    gain: float = 1
    is_of_hardware: bool = True
    could_be_noise: bool = False


@dataclass(frozen=True)
class Dot:
    """One case in a roofline chart."""

    group: str  # its colour
    kind: str  # its shape
    name: str
    intensity: float  # operations a byte
    teraflops: float


@dataclass(frozen=True)
class Roofline:
    """A chart of cases under a device's limits of arithmetic and memory bandwidth."""

    title: str
    dots: Sequence[Dot]
    roofs: Mapping[str, float]  # TFLOP/s, by precision
    gigabytes: float  # the memory's bandwidth, in GB/s


@dataclass(frozen=True)
class Chart:
    """A bar chart that a study defines itself."""

    title: str
    bars: Mapping[str, Estimate]  # by name
    unit: str
    direction: str = "more is faster"
    highlighted: Sequence[str] = ()  # names


@dataclass(frozen=True)
class Table:
    title: str
    introduction: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def _with_a_reference(results: Results) -> list[Result]:
    """The default headlines: for each workload, the last variant that has a reference.

    Without references, any variant that is not a ceiling will do. Later ones are usually better.
    """
    ceilings = {result.case.ceiling for result in results}
    plain = [r for r in results if r.case.key not in ceilings and not r.case.params][::-1]
    return largest_of_each_workload([r for r in plain if r.case.reference] or plain)[::-1]


@dataclass(frozen=True)
class Section:
    """A study's titles, columns, charts and findings. Only `title` is required."""

    title: str
    introduction: Callable[[Results], str] = lambda results: ""  # names only what was measured
    # Cases with the same title share a chart.
    chart_title: Callable[[Case], str] = lambda case: f"{case.workload}, size {case.size}"
    # Put before a chart's title where it names a task, as in "Training the CNN on the GPU".
    verb: str = ""
    detail: Callable[[Case], str] = lambda case: ""  # added to captions in the overview
    highlighted: Sequence[str] = ()  # variants
    time_heading: str = "Time"
    columns: Mapping[str, Column] = field(default_factory=dict)  # by heading
    summary_columns: Mapping[str, Column] = field(default_factory=dict)
    # The few cases that stand for the study in summaries, in trends and between machines.
    headlines: Callable[[Results], list[Result]] = _with_a_reference
    # The most important first. By default, each headline against its reference.
    findings: Callable[[Results], Iterable[Finding]] | None = None
    # The next two also get the study's part of the run's config.
    derive: Callable[[Result, JsonObject], dict[str, float | None]] = lambda result, settings: {}
    remark: Callable[[Results, JsonObject], str] = lambda results, settings: ""
    tables: Callable[[Mapping[str, Results]], Iterable[Table]] = lambda by_machine: ()
    # Replaces the usual charts, which show every case's rate.
    charts: Callable[[Results], Iterable[Chart]] | None = None
    # Whether it times the user's own code or files. Those come first, and get findings apart.
    is_own: Callable[[Case], bool] = lambda case: False
    weight: int = 1  # a heavier section comes earlier
    # The next four get the results of every study on the target.
    wider_findings: Callable[[Results], Iterable[Finding]] = lambda everything: ()
    share_of_limit: Callable[[Result, Results], float | None] | None = None  # in place of a ceiling
    rooflines: Callable[[Results], Iterable[Roofline]] = lambda everything: ()
    rates: Callable[[Results], dict[str, Result]] = lambda everything: {}  # for the top, by label
    evidence: Callable[[Results], Iterable[Evidence]] = lambda results: ()  # of health
    times_tfdyno: bool = False  # if so, its findings on tfdyno's code never lead the page
    measures_the_hardware: bool = False  # if so, `rates` are limits, labelled by device first

    def task(self, case: Case) -> str:
        return f"{self.verb}{self.chart_title(case)} on the {case.device.upper()}"

    def part_of(self, results: Results, is_own: bool) -> list[Result]:
        """The results that time the user's own work if `is_own`, or else the others."""
        return [result for result in results if self.is_own(result.case) == is_own]

    def findings_of(self, results: Results) -> Iterable[Finding]:
        if self.findings:
            return self.findings(results)
        return against_references(self, self.headlines(results))


@cache
def _own_section(study: str) -> Section | None:
    module = f"tfdyno.studies.{study}.findings"
    is_there = study in STUDIES and importlib.util.find_spec(module)
    return importlib.import_module(module).SECTION if is_there else None


def _plain_section(study: str, run: Run) -> Section:
    columns: dict[str, Column] = {"Of ceiling": ("of_limit", formatting.percent)}
    for metric in run.declaration_of(study).metrics:
        heading = metric.name.replace("_", " ").capitalize()
        columns[heading] = metric.name, formatting.in_unit(metric.unit)
    return Section(study.capitalize(), columns=columns)


def sections_of(run: Run) -> dict[str, Section]:
    """Each study's section, in page order. A study that defines none gets a plain one."""
    studies = dict.fromkeys(measurement.case.study for measurement in run.measurements)
    sections = {study: _own_section(study) or _plain_section(study, run) for study in studies}
    return dict(sorted(sections.items(), key=lambda entry: -entry[1].weight))


def settings_in(run: Run, study: str) -> JsonObject:
    stored = run.config.get(study)
    return stored if isinstance(stored, dict) else {}


def analyse(run: Run) -> list[Result]:
    """The run's results, with the metrics that their studies derive."""
    results, sections = summarise(run), sections_of(run)
    targets = by_target(results)
    for result in (result for result in results if result.seconds):
        study = result.case.study
        result.metrics |= sections[study].derive(result, settings_in(run, study))
        if share := sections[study].share_of_limit:
            result.of_limit = share(result, targets[result.measurement.target])
    return results


def tuned_headlines(results: Results) -> list[Result]:
    """The `tuned` variant of each workload, at its largest size."""
    tuned = (r for r in results if (r.case.variant, r.case.params) == ("tuned", ""))
    return largest_of_each_workload(tuned)


def as_fast(lead: Lead, between: str) -> str:
    """A lead in words, such as "2.0× as fast as the CPU (1.9 to 2.1)"."""
    ratio = lead.ratio
    return f"{formatting.figure(ratio.value)}× as fast{between} ({formatting.interval(ratio)})"


def against_references(
    section: Section,
    headlines: Results,
    advice: Mapping[str, str] | None = None,
    ceiling: str = "the ceiling",
) -> Iterator[Finding]:
    """A finding for each headline against its reference. `advice` is by workload."""
    for result in headlines:
        action = (advice or {}).get(result.case.workload, "")
        yield from against(section.task(result.case), result, result.reference, action, ceiling)


def against(
    task: str, result: Result, plain: Result | None, advice: str, ceiling: str
) -> Iterator[Finding]:
    """A finding on which of two results is faster, if that is clear. `advice` is for `result`."""
    if lead := clear_lead(result, plain):
        speed = as_fast(lead, f" as {lead.slower.case.variant}")
        share = lead.faster.of_limit
        limit = f", at {formatting.percent(share)} of {ceiling}'s rate" if share else ""
        action = advice if lead.faster is result else "Keep the plain way here."
        text = f"{task}: {lead.faster.case.variant} is {speed}{limit}. {action}"
        yield Finding(text.strip(), may_lead=True, gain=lead.ratio.value)


def step_by_step(results: Results, subject: str, meanings: Mapping[str, str]) -> Iterator[Finding]:
    """A finding on what each variant gains over the one before, starting from `baseline`.

    `meanings` says what each variant changes, in that order.
    """
    steps = ladder(results, ["baseline", *meanings])
    if steps and steps[0][1].low:
        gains = (
            f"{meanings[name]}, {formatting.times(g) if g.differs_from_one else 'no clear change'}"
            for name, g in steps
        )
        yield Finding(
            f"{subject}, each step from baseline multiplies the rate: {'; '.join(gains)}."
        )
