"""Which jobs a target has, and which of their cases they would measure, and why.

These are pure functions. They read no file, and know nothing of Snakemake.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfdyno import environments
from tfdyno.config.sections import Config
from tfdyno.machine import fingerprint
from tfdyno.measure.cases import PENDING, SKIPPED, Case
from tfdyno.studies import STUDY_PARTS
from tfdyno.studies.study import Context, Study, gpu_status
from tfdyno.util.files import JsonObject
from tfdyno.workdir import paths
from tfdyno.workdir.fingerprints import TargetFingerprint
from tfdyno.workdir.target import LOCAL, Target
from tfdyno.workdir.validity import Conditions, Stored, why_invalid
from tfdyno.workdir.versions import Versions


@dataclass(frozen=True)
class StudyJob:
    """One study on one device of a target."""

    target: str
    study: str  # the name of the jobs of its part
    settings: Any  # the study's own dataclass
    context: Context
    conditions: Conditions
    timeout: float | None = None
    environment: str = ""
    is_chosen: bool = True  # if not, it only keeps the results that are still valid
    is_submitted: bool = True  # if not, its rows are all `obstacle`
    obstacle: Sequence[str] = ()  # a status and a reason, if none of its cases can be tried
    needs_a_free_gpu: bool = False
    wait_for_quiet: float = 0

    @property
    def cases(self) -> list[Case]:
        return STUDY_PARTS[self.study].cases(self.settings, self.context)

    def path(self, pattern: str) -> str:
        return pattern.format(target=self.target, study=self.study, device=self.context.device)

    @classmethod
    def from_json(cls, stored: JsonObject) -> "StudyJob":
        typed = {
            "settings": STUDY_PARTS[stored["study"]].settings(**stored["settings"]),
            "context": Context(**stored["context"]),
            "conditions": Conditions(**stored["conditions"]),
        }
        return cls(**stored | typed)


Lookup = Callable[[StudyJob, Case], Stored | None]


def jobs(
    config: Config, target: Target, found: TargetFingerprint, versions: Versions
) -> Iterator[StudyJob]:
    """A job for each study and device, including the studies that were not chosen."""
    hardware = found.machine["hardware"]
    chosen = {(study.job_name, device) for study, device in config.chosen_jobs}
    has_several = target.is_further_gpu or (target == LOCAL and len(hardware["gpu"]["devices"]) > 1)
    for name, study in STUDY_PARTS.items():
        if target.is_further_gpu and not study.on_every_gpu:
            continue
        for device in config.devices:
            if device not in study.runners or (device == "cpu" and target.gpu_index):
                continue
            status = gpu_status(hardware["gpu"], study.needs_cuda)
            if not target.offers(device):
                status = SKIPPED, "the target asks for no GPU"
            environment = environments.for_job(study.environments, device, hardware)
            software = versions.software(name, environment)
            yield StudyJob(
                target.name,
                name,
                config.of_study[study.name],
                Context(device, config.seed, hardware["usable_cores"], config.digests[study.name]),
                _conditions(config, study, found, software, versions),
                config.timeout,
                environment,
                is_chosen=(name, device) in chosen,
                is_submitted=target.offers(device),
                obstacle=status if device == "gpu" and status[0] != PENDING else (),
                needs_a_free_gpu=device == "gpu" and has_several and study.on_every_gpu,
                wait_for_quiet=config.wait_for_quiet,
            )


def _conditions(
    config: Config,
    study: Study,
    found: TargetFingerprint,
    software: dict[str, str],
    versions: Versions,
) -> Conditions:
    known = found.machine | {"libraries": software, "code": versions.code[study.name], "data": None}
    facts = fingerprint.facts(known, study.name, found.shared)
    if study.times_the_disk:
        facts[fingerprint.DISK] = found.disk
    recipe = {}
    if study.data:
        recipe = {f"data.{key}": str(value or "") for key, value in vars(config.data).items()}
        recipe |= {"the source's files": versions.source, "seed": str(config.seed)}
    if study.data == paths.PREPROCESSED:
        facts["preprocess.filter"] = config.preprocess.filter
    again = found.again.get(study.name, "")
    return Conditions(facts, config.replicates, found.since, again, recipe, config.extra_replicates)


def reasons(job: StudyJob, lookup: Lookup) -> dict[Case, str]:
    """For each case, why its stored result will not do. Empty text if it will."""
    return {case: why_invalid(lookup(job, case), case, job.conditions) for case in job.cases}


def to_measure(planned: Sequence[StudyJob], lookup: Lookup) -> dict[Case, str]:
    """`reasons` for the cases that a run would really try."""
    tried = (job for job in planned if job.is_chosen and not job.obstacle)
    return {case: reason for job in tried for case, reason in reasons(job, lookup).items()}


def expected_seconds(job: StudyJob, lookup: Lookup) -> float:
    cases = (case for case, reason in to_measure([job], lookup).items() if reason)
    study, rounds = STUDY_PARTS[job.study], job.conditions.replicates
    later = study.steady_seconds if job.conditions.extra_replicates else study.replicate_seconds
    return sum(
        study.replicate_seconds(case)
        + later(case) * (rounds - 1) * (not study.is_measured_once(case))
        for case in cases
    )


def announcement(why: Mapping[Case, str], replicates: int) -> str:
    due = Counter(case.study for case, reason in why.items() if reason)
    text = f"cases to measure: {due.total()}"
    if due:
        shares = ", ".join(f"{study} {count}" for study, count in due.items())
        text += f" ({shares}); replicates of each: {replicates}"
    return text + (f"; still valid: {kept}" if (kept := len(why) - due.total()) else "")
