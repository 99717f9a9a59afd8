"""One study on one device: measures what its store lacks, and saves each replicate as it comes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import cast

from tfdyno.datasets.manifest import Manifest
from tfdyno.machine import gpus
from tfdyno.machine.description import Data, Fingerprint
from tfdyno.machine.hardware import node_name
from tfdyno.measure.cases import FAILED, PENDING, SKIPPED, Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options
from tfdyno.results.runs import IN_USE, LOCAL_TARGET, Measurement, gpu_title
from tfdyno.studies import STUDY_PARTS, fingerprints, setups
from tfdyno.studies.measuring import Measuring
from tfdyno.studies.setups import Python
from tfdyno.studies.study import Study, gpu_status
from tfdyno.util.files import SCRATCH_NAME, digest
from tfdyno.workdir import paths
from tfdyno.workdir.plan import StudyJob
from tfdyno.workdir.store import Store
from tfdyno.workdir.validity import HAS_FAILED, IS_UNFINISHED, Conditions, why_invalid

_EXTRA_SHARE = 0.05  # of a study's time, for extra rounds once its usual seconds are used up


@dataclass(frozen=True)
class Job:
    study: Study
    device: str
    cases: Sequence[Case]
    conditions: Conditions
    store: Store
    run: str
    options: Options = field(default_factory=Options)
    python: Python = field(default_factory=Python)  # of its workers
    target: str = LOCAL_TARGET
    log: str = ""  # the file that gets what the workers print, for messages
    data: Path | None = None
    data_description: Data | None = None
    scratch_parent: Path | None = None  # by default the folder that holds the data, or the store
    shared: bool = False  # whether a cluster lets other jobs use the node
    needs_a_free_gpu: bool = False
    settings: object = None  # the study's own
    seconds: float = 0  # that it may fill with extra rounds

    @classmethod
    def of(cls, planned: StudyJob, run: str, options: Options, synthetic: bool = False) -> "Job":
        """In the current directory, which must be the work directory."""
        study = STUDY_PARTS[planned.study]
        data = Path(study.data) if study.data and not synthetic else None
        return cls(
            study,
            planned.context.device,
            planned.cases,
            planned.conditions,
            Store(Path(planned.path(paths.STORE))),
            run,
            replace(
                options,
                seed=planned.context.seed,
                timeout=planned.timeout,
                wait_for_quiet=planned.wait_for_quiet,
            ),
            Python.own(own) if (own := study.python(planned.settings)) else Python(),
            target=planned.target,
            log=planned.path(paths.JOB_LOG),
            data=data,
            data_description=cast(Data, asdict(Manifest.load(data))) if data else None,
            needs_a_free_gpu=planned.needs_a_free_gpu,
            settings=planned.settings,
        )


def run_job(job: Job, progress: Progress) -> list[Measurement]:
    """Returns a finished measurement for every case."""
    study, parent = job.study, job.scratch_parent or (job.data and job.data.parent)
    on_disk = study.scratch_parent(job.settings) or parent or Path()
    seen = fingerprints.of_job(study, job.data_description, on_disk, job.python)
    measurements = [_kept_or_begun(job, case, seen, progress) for case in job.cases]
    if job.needs_a_free_gpu:
        _skip_if_in_use(job, [m for m in measurements if m.status == PENDING], progress)
    setup = setups.for_study(study, job.device, job.python, job.data, settings=job.settings)
    Measuring(
        study,
        job.device,
        study.goal(job.settings, _goal(job)),
        replace(job.options, scratch=_scratch(job, parent)),
        progress,
        job.run,
        job.log,
        save=lambda measurement: job.store.save(measurement, job.conditions),
    ).fill_in({setup: measurements})
    return measurements


def _scratch(job: Job, parent: Path | None) -> Path:
    if named := job.study.scratch_parent(job.settings):
        # Other runs and nodes may use that folder too. This job's next run clears what is left.
        return named / f"{SCRATCH_NAME}-{digest([node_name(), str(job.store.folder.resolve())])}"
    return (parent or job.store.folder) / SCRATCH_NAME


def _goal(job: Job) -> Goal:
    goal = Goal(job.conditions.replicates, job.conditions.extra_replicates, job.study.narrow_enough)
    if goal.extra_rounds:  # the count is tfdyno's choice, so the time goes where it narrows most
        goal = replace(goal, whole_rounds=1, extra_share=_EXTRA_SHARE, seconds=job.seconds)
    return goal


def _kept_or_begun(job: Job, case: Case, seen: Fingerprint, progress: Progress) -> Measurement:
    """The stored measurement if it is still valid, or else a new one with what can be kept."""
    stored = job.store.load(case)
    reason = why_invalid(stored, case, job.conditions, seen)
    if stored and not reason:
        if stored.conditions != job.conditions:  # another recipe gave the same data
            job.store.save(stored.measurement, job.conditions)
        return stored.measurement
    begun = Measurement(case, job.target, node_name(), job.run, seen, shared=job.shared)
    if stored and reason in (HAS_FAILED, IS_UNFINISHED):
        earlier = stored.measurement
        if (earlier.node, earlier.shared) == (begun.node, begun.shared):
            # One that failed in an extra round must still show that it works now.
            kept = job.conditions.replicates - 1
            begun.replicates, begun.calibration = (
                earlier.replicates[:kept],
                earlier.calibration[:kept],
            )
    if job.device == "gpu":
        begun.status, begun.reason = gpu_status(seen["hardware"]["gpu"], job.study.needs_cuda)
        if begun.status == FAILED and case == job.cases[0]:
            progress.tell(f"failed: {job.study.job_name} on gpu: {begun.reason}")
    job.store.save(begun, job.conditions)
    return begun


def _skip_if_in_use(job: Job, pending: Sequence[Measurement], progress: Progress) -> None:
    if not (pending and (sign := gpus.other_use())):
        return
    reason = f"someone else is using {gpu_title(job.target)} ({sign}). Run again once it is free"
    if job.target == LOCAL_TARGET:
        reason += ", or move the other studies off it with CUDA_VISIBLE_DEVICES"
    progress.tell(f"skipped: {job.study.job_name}: {reason}")
    for measurement in pending:
        measurement.status, measurement.reason, measurement.cause = SKIPPED, reason, IN_USE
        job.store.save(measurement, job.conditions)
