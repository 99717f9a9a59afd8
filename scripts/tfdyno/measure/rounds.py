"""A study job: interleaved rounds of fresh processes, saved case by case."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tfdyno.files import digest
from tfdyno.measure import fingerprint, gpus, sentinel
from tfdyno.measure.allocation import node_name
from tfdyno.measure.format import FAILED, OK, PENDING, SKIPPED, Case, Measurement, Replicate
from tfdyno.measure.processes import Children, Setback
from tfdyno.measure.store import Store
from tfdyno.measure.study import Study


@dataclass(frozen=True)
class Job:
    study: Study
    device: str
    cases: Sequence[Case]
    replicates: int
    store: Store
    run: str
    target: str = "local"
    since: str = ""  # see `fingerprint.probe`
    trigger: str = ""  # see `Store.mark_current`
    log: str = ""
    data: Path | None = None
    data_description: dict[str, Any] | None = None
    timeout: float | None = None
    scratch: Path | None = None
    shared: bool = False
    locks: Sequence[int] = ()  # children hold these too, in case they outlive the job


def run_job(job: Job, say: Callable[[str], None]) -> list[Measurement]:
    """Measure what the store lacks. Returns a finished measurement for every case."""
    taken = fingerprint.take(job.study, job.data_description)

    def validity(case: Case) -> str:
        return digest([asdict(case), taken, job.since, job.replicates])

    job.store.mark_outdated()
    measurements = {}
    for case in job.cases:
        measurement = job.store.load(case, validity(case))
        if measurement is None or measurement.status in (PENDING, FAILED):
            earlier = measurement
            measurement = Measurement(case, job.target, node_name(), job.run, taken)
            measurement.shared = job.shared
            if earlier and (earlier.node, earlier.shared) == (measurement.node, job.shared):
                measurement.replicates, measurement.sentinel = earlier.replicates, earlier.sentinel
            if job.device == "gpu":
                verdict = gpu_verdict(taken["hardware"]["gpu"], job.study.needs_cuda)
                measurement.status, measurement.reason = verdict
            job.store.save(measurement, validity(case))
        measurements[case.key] = measurement
    job.store.mark_current(job.trigger)

    def note_sentinel(cases: Sequence[Case]) -> None:
        seconds = sentinel.measure()
        for case in cases:
            measurements[case.key].sentinel.append(seconds)
            job.store.save(measurements[case.key], validity(case))

    children = Children(
        job.study.runners[job.device], job.data, job.timeout, job.scratch, job.locks
    )
    has_started = False
    for number in range(1, job.replicates + 1):
        due = [
            measurement.case
            for measurement in measurements.values()
            if measurement.status == PENDING and len(measurement.replicates) < number
        ]
        if not due:
            continue
        count = "1 case" if len(due) == 1 else f"{len(due)} cases"
        say(f"{job.study.name} on {job.device}: round {number} of {job.replicates}, {count}")
        if not has_started:
            note_sentinel(due)
            has_started = True
        for group in _groups(job.study, due, number):
            for case, outcome in children.measure(group):
                _record(job, measurements[case.key], outcome)
                job.store.save(measurements[case.key], validity(case))
        note_sentinel(due)
    return list(measurements.values())


def gpu_verdict(gpu: dict[str, Any], needs_cuda: bool) -> tuple[str, str]:
    """The status and reason of GPU work, before any of it is tried."""
    if needs_cuda and gpus.is_apple(gpu):
        return SKIPPED, "the CUDA kernels need an NVIDIA GPU"
    status = {gpus.PRESENT: PENDING, gpus.ABSENT: SKIPPED, gpus.BROKEN: FAILED}[gpu["state"]]
    return status, gpu["reason"]


def _groups(study: Study, cases: Sequence[Case], round_number: int) -> list[list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(study.process_of(case), []).append(case)
    # Every other round runs backwards, so that no process is always first.
    return list(groups.values())[:: 1 if round_number % 2 else -1]


def _record(job: Job, measurement: Measurement, outcome: Replicate | Setback) -> None:
    if isinstance(outcome, Setback):
        measurement.status, measurement.reason = outcome
        if outcome.status == FAILED and job.log:
            measurement.reason = f"{outcome.reason.rstrip('.')}. See {job.log}"
        return
    outcome.run = job.run
    measurement.replicates.append(outcome)
    if len(measurement.replicates) == job.replicates:
        measurement.status = OK
