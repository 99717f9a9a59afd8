"""Findings and problems as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfdyno.analysis.findings import Finding
from tfdyno.measure.format import FAILED, OK, Run
from tfdyno.report import numbers
from tfdyno.report.sections import SECTIONS


def sentence(finding: Finding) -> str:
    faster, slower = finding.faster.case, finding.slower.case
    ratio = f"{numbers.figure(finding.ratio.value)}× as fast"
    bounds = f"({numbers.interval(finding.ratio)})"
    device, subject = faster.device.upper(), SECTIONS[faster.study].chart_title(faster)
    if finding.axis == "device":
        return f"The {device} trains the {subject} {ratio} as the {slower.device.upper()} {bounds}."
    if faster.study == "training":
        return (
            f"On the {device}, {faster.variant} mode trains the {subject} {ratio} "
            f"as {slower.variant} mode {bounds}."
        )
    share = finding.faster.of_limit
    limit = f", at {numbers.percent(share)} of a plain copy's rate" if share else ""
    return (
        f"{subject} on the {device}: {faster.variant} is {ratio} "
        f"as {slower.variant} {bounds}{limit}."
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


def problems(run: Run) -> list[Problem]:
    """What failed and then what was skipped, one entry a reason."""
    outcomes = [(m.status, m.reason, m.case.key) for m in run.measurements]
    outcomes += [(check.status, check.reason, f"the check “{check.name}”") for check in run.checks]
    grouped: dict[tuple[str, str], list[str]] = {}
    for status, reason, subject in outcomes:
        if status != OK:
            grouped.setdefault((status, reason), []).append(subject)
    found = [Problem(status, reason, subjects) for (status, reason), subjects in grouped.items()]
    return sorted(found, key=lambda problem: problem.status != FAILED)
