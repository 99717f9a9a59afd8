"""What failed or was skipped, grouped by its reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfdyno.machine import gpus
from tfdyno.measure.cases import FAILED, OK, SKIPPED
from tfdyno.results.runs import LOCAL_TARGET, Measurement, Run


@dataclass(frozen=True)
class Problem:
    """The cases and checks that failed, or were skipped, for one reason."""

    status: str
    reason: str
    subjects: Sequence[str]

    @property
    def headline(self) -> str:
        subject = self.subjects[0]
        if self.subjects[1:]:
            workloads = {"/".join(subject.split("/")[:2]) for subject in self.subjects}
            is_one = self.status == FAILED and len(workloads) == 1
            subject = workloads.pop() if is_one else f"{len(self.subjects)} items"
        return f"{subject} {self.status}: {self.reason}"


def case_name(measurement: Measurement, run: Run) -> str:
    """The case's key, after its target unless the run has only one."""
    is_alone = run.measurements[0].target == run.measurements[-1].target
    is_alone |= measurement.target == LOCAL_TARGET
    return measurement.case.key if is_alone else f"{measurement.target}: {measurement.case.key}"


def problems(run: Run) -> list[Problem]:
    """What failed and then what was skipped, one entry a reason."""
    # A tentative case that is skipped goes unmentioned, unless its study has nothing else to show.
    shown = {m.case.study for m in run.measurements if m.status == OK or not m.case.tentative}
    notable = (
        m
        for m in run.measurements
        if m.status == FAILED or not (m.case.tentative and m.case.study in shown)
    )
    outcomes = [(m.status, m.reason, case_name(m, run)) for m in notable]
    outcomes += [(check.status, check.reason, f"the check “{check.name}”") for check in run.checks]
    # The line on the machine says that it has no GPU.
    gpus_seen = (m.fingerprint["hardware"]["gpu"] for m in run.measurements if m.fingerprint)
    no_gpu = {gpu["reason"] for gpu in gpus_seen if gpu["state"] == gpus.ABSENT}
    grouped: dict[tuple[str, str], list[str]] = {}
    for status, reason, subject in outcomes:
        if status != OK and not (status == SKIPPED and reason in no_gpu):
            grouped.setdefault((status, reason), []).append(subject)
    found = [Problem(status, reason, subjects) for (status, reason), subjects in grouped.items()]
    return sorted(found, key=lambda problem: problem.status != FAILED)
