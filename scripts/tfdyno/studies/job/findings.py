"""What the report says of the user's scripts."""

from collections.abc import Iterator, Sequence

from tfdyno.explain.cases import EXAMPLES_A_TIMING, FIT
from tfdyno.explain.findings import sentences
from tfdyno.explain.findings.explanation import StageTime, TimedFix, explanations
from tfdyno.results.statistics import Estimate
from tfdyno.studies.presentation import Chart, Finding, Results, Section

_MOST_STAGES = 12


def _findings(results: Results) -> Iterator[Finding]:
    for answer in explanations(results):
        for text, code in sentences.main_sentences(answer):
            yield Finding(text, may_lead=True, code=code)
        if detail := sentences.why_not_timed(answer):
            yield Finding(detail)


def _charts(results: Results) -> Iterator[Chart]:
    for answer in explanations(results):
        subject = sentences.subject(answer)
        rates = {name: rate for name, rate in answer.rates.items() if rate}
        if spent := {sentences.cost_label(c): Estimate(c.seconds) for c in answer.main_costs}:
            yield Chart(
                f"{subject}: where the time goes", spent, "s", "less is faster", [*spent][:1]
            )
        if rates:
            yield Chart(f"{subject}: three rates", rates, "examples/s", highlighted=[FIT])
        if costliest := answer.costliest:
            shown = sorted(answer.stages, key=lambda stage: -stage.share)[:_MOST_STAGES]
            bars = {_label(s): _in_microseconds(s.seconds) for s in answer.stages if s in shown}
            title = f"{subject}: each stage of the input, alone"
            yield Chart(title, bars, "µs an example", "less is faster", [_label(costliest)])
        fixes = [*filter(None, [answer.combined]), *answer.timed]
        if of_training := [fix for fix in fixes if not fix.is_of_script]:
            yield _fixes(f"{subject}: fixes", of_training)
        if of_script := [fix for fix in (answer.patch, *fixes) if fix and fix.is_of_script]:
            yield _fixes(f"{subject}: fixes, in the whole script", of_script)


def _label(timed: StageTime) -> str:
    return ", ".join(filter(None, [timed.stage.name, timed.stage.place]))


def _in_microseconds(seconds: Estimate) -> Estimate:
    return seconds.divided_into(1).divided_into(1e6)


def _fixes(title: str, fixes: Sequence[TimedFix]) -> Chart:
    bars = {fix.name: fix.speedup for fix in fixes} | {"as it is": Estimate(1)}
    return Chart(title, bars, "× as fast", highlighted=[f.name for f in fixes if f.is_clear])


SECTION = Section(
    title="Your script",
    introduction=lambda results: (
        "The whole script's time is projected from a shortened run. The other times are for "
        f"{EXAMPLES_A_TIMING:,} examples: the input alone, the step alone on batches in memory, "
        "and fit with both. Each fix is that fit, or the whole script, with one change. It is "
        "recommended only if it was clearly faster."
    ),
    chart_title=lambda case: case.workload,
    detail=lambda case: case.variant,
    headlines=lambda results: [
        a.whole for a in explanations(results) if not a.whole.case.tentative
    ],
    findings=_findings,
    charts=_charts,
    is_own=lambda case: True,
    weight=4,
)
