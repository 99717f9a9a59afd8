"""Findings and problems as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfdyno.analysis.findings import Finding
from tfdyno.analysis.results import Result
from tfdyno.analysis.training import payoff_steps
from tfdyno.measure.format import FAILED, OK, Measurement, Run
from tfdyno.report import numbers
from tfdyno.report.sections import SECTIONS, title_of

_ADVICE = {
    ("kernel", "smooth"): "Use tfdyno.kernels.smooth, or its methods.",
    ("pipeline", "spectrum"): "Batch before you map.",
    ("pipeline", "function"): "Batch before you map.",
    ("pipeline", "records"): "Parse in batches, and cache what fits in memory.",
    ("pipeline", "files"): "Parse in batches, and cache what fits in memory.",
    ("records", "split"): "Reshard with tfdyno split.",
    ("records", "gzip"): "Compress with tfdyno split or merge.",
    ("records", "examples"): "Avoid building a tf.train.Example object for each record.",
}
_MODE_ADVICE = {
    ("eager", "graph"): "Try run_eagerly=True for this model.",
    ("graph", "eager"): "Keep run_eagerly for debugging{payoff}.",
    ("graph", "xla"): "Set jit_compile=False.",
    ("xla", "graph"): "Set jit_compile=True{payoff}.",
}


def sentence(finding: Finding, results: Sequence[Result]) -> str:
    """The figure, and then what to do about it."""
    faster, slower = finding.faster.case, finding.slower.case
    ratio = f"{numbers.figure(finding.ratio.value)}× as fast"
    bounds = f"({numbers.interval(finding.ratio)})"
    device, subject = faster.device.upper(), SECTIONS[faster.study].chart_title(faster)
    if finding.axis == "device":
        more = ", or give the GPU larger batches" if faster.device == "cpu" else ""
        return (
            f"The {device} trains the {subject} {ratio} as the {slower.device.upper()} {bounds}. "
            f"Train it on the {device}{more}."
        )
    if finding.axis == "params":
        new, old = (
            numbers.fine_percent(r.typical("accuracy")) for r in (finding.faster, finding.slower)
        )
        return (
            f"On the {device}, {faster.params or 'the default setting'} trains the {subject} "
            f"{ratio} {bounds}. Use it if its accuracy will do: {new} against {old}."
        )
    if faster.study == "training":
        steps = payoff_steps(results, finding.faster)
        payoff = f": compiling is repaid after {numbers.counted(steps, 'step')}" if steps else ""
        advice = _MODE_ADVICE[faster.variant, slower.variant].format(payoff=payoff)
        return (
            f"On the {device}, {faster.variant} mode trains the {subject} {ratio} "
            f"as {slower.variant} mode {bounds}. {advice}"
        )
    share = finding.faster.of_limit
    limit = f", at {numbers.percent(share)} of a plain copy's rate" if share else ""
    advice = _ADVICE.get((faster.study, faster.workload), "")
    return (
        f"{title_of(faster)}: {faster.variant} is {ratio} as {slower.variant} {bounds}{limit}. "
        + (advice if faster.variant == "tuned" else "Keep the plain way here.")
    )


@dataclass(frozen=True)
class Problem:
    status: str
    reason: str
    subjects: Sequence[str]

    @property
    def headline(self) -> str:
        count = len(self.subjects)
        return (
            f"{self.subjects[0] if count == 1 else f'{count} items'} {self.status}: {self.reason}"
        )


def case_name(measurement: Measurement, run: Run) -> str:
    """With its target, unless the run has only one."""
    is_alone = run.measurements[0].target == run.measurements[-1].target
    return measurement.case.key if is_alone else f"{measurement.target}: {measurement.case.key}"


def problems(run: Run) -> list[Problem]:
    """What failed and then what was skipped, one entry a reason."""
    outcomes = [(m.status, m.reason, case_name(m, run)) for m in run.measurements]
    outcomes += [(check.status, check.reason, f"the check “{check.name}”") for check in run.checks]
    grouped: dict[tuple[str, str], list[str]] = {}
    for status, reason, subject in outcomes:
        if status != OK:
            grouped.setdefault((status, reason), []).append(subject)
    found = [Problem(status, reason, subjects) for (status, reason), subjects in grouped.items()]
    return sorted(found, key=lambda problem: problem.status != FAILED)
