"""Times a study's cases in both setups. It writes the data and a log, but no results."""

from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path

from tfdyno.config.sections import Config
from tfdyno.machine import gpus
from tfdyno.machine.hardware import node_name, usable_cores
from tfdyno.measure.cases import Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options, Setup
from tfdyno.ownership import WorkDirectory
from tfdyno.results.runs import Measurement, Run
from tfdyno.results.verdicts import CONFIDENCE
from tfdyno.studies import STUDY_PARTS, setups
from tfdyno.studies.fingerprints import of_job
from tfdyno.studies.measuring import Measuring
from tfdyno.studies.study import Context, Study
from tfdyno.util import streams
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import SCRATCH_NAME
from tfdyno.versus.request import Request
from tfdyno.versus.setups import fingerprint_of, margin_for, python_for
from tfdyno.workdir import invocation, outputs, paths, software
from tfdyno.workdir.target import LOCAL
from tfdyno.workdir.timing_lock import alone
from tfdyno.workflow import launch

_ROUNDS, _EXTRA_ROUNDS, _SMOKE_ROUNDS = 6, 10, 3
_USUAL_SECONDS = 150  # for all; only the first rounds may take longer
_ROUND_SECONDS = 4  # of timing, shared among a setup's cases, unless the preset gives them more


@dataclass(frozen=True)
class Part:
    """One study on one device."""

    study: Study
    device: str
    environment: str
    cases: Sequence[Case]

    @property
    def round_seconds(self) -> float:
        return 2 * sum(map(self.study.replicate_seconds, self.cases))


def plan(config: Config, requests: Sequence[Request]) -> list[Part]:
    cores = min(request.cores or usable_cores() for request in requests)
    parts = []
    for (name, device), environment in software.of_jobs_here(config).items():
        study = STUDY_PARTS[name]
        context = Context(device, config.seed, cores, config.digests[study.name])
        cases = [c for c in study.cases(config.of_study[study.name], context) if not c.tentative]
        parts.append(Part(study, device, environment, cases))
    if parts and not any(part.cases for part in parts):
        raise BadRequest("these cases do not depend on a setup. Measure them with `tfdyno run`.")
    if not (count := sum(len(part.cases) for part in parts)):
        raise BadRequest(
            f"these cases need a GPU, but {gpus.find_gpus()['reason']}. Choose others."
        )
    return [
        replace(part, cases=[_steady_only(case, config, count) for case in part.cases])
        for part in parts
        if part.cases
    ]


def _steady_only(case: Case, config: Config, cases_in_all: int) -> Case:
    settings = {**case.settings, "only_steady": True}
    if f"{case.study}.seconds" in config.from_preset and config.preset != "smoke":
        settings["seconds"] = max(settings["seconds"], _ROUND_SECONDS / cases_in_all)
    return replace(case, settings=settings)


def goal_of(config: Config, threshold: float) -> Goal:
    rounds, extra = config.replicates, config.extra_replicates
    is_smoke = config.preset == "smoke"
    if "replicates" in config.from_preset:
        rounds = max(rounds, _SMOKE_ROUNDS if is_smoke else _ROUNDS)
    if "extra_replicates" in config.from_preset and not is_smoke:
        extra = _EXTRA_ROUNDS
    return Goal(rounds, extra, margin_for(threshold), CONFIDENCE)


def measure(
    directory: Path,
    config: Config,
    requests: Sequence[Request],
    threshold: float,
    use_conda: bool,
    extra: Sequence[str],
) -> list[Run] | int:
    """A run for each request, or the exit status of a preparation that failed and said why."""
    parts, goal, run = plan(config, requests), goal_of(config, threshold), invocation.new_name()
    # A Python that will not do is refused before minutes go into the data.
    for request in (request for request in requests if request.python):
        of_job(
            parts[0].study, None, Path(), python_for(replace(request, requirements=[]), config, "")
        )
    written = launch.check(directory, config, outputs.VERSUS, is_local=True)
    with invocation.claim(directory, run):
        if status := launch.run_snakemake(
            directory, run, config, use_conda, outputs.VERSUS, None, extra, written
        ):
            return status
        parts = [part if use_conda else replace(part, environment="") for part in parts]
        rows = [dict(_rows(part, config, request, run) for request in requests) for part in parts]
        expected = [part.round_seconds * goal.rounds for part in parts]
        with chdir(directory), alone() as lock, WorkDirectory().new_log(paths.VERSUS_LOG) as log:
            scratch = Path(paths.DATA, SCRATCH_NAME)
            for at, part in enumerate(parts):
                name, later = f"{part.study.job_name} on {part.device}", sum(expected[at + 1 :])
                Measuring(
                    part.study,
                    part.device,
                    replace(goal, seconds=_USUAL_SECONDS * expected[at] / sum(expected)),
                    Options(config.seed, config.timeout, scratch, log.fileno(), [lock]),
                    Progress(name, streams.tell, later),
                    run,
                    str(directory / paths.VERSUS_LOG),
                ).fill_in(rows[at])
    runs = {request.name: Run(run, request.name, {}, []) for request in requests}
    for setup, measurements in (entry for by_setup in rows for entry in by_setup.items()):
        runs[setup.name].measurements += measurements
    return list(runs.values())


def _rows(
    part: Part, config: Config, request: Request, run: str
) -> tuple[Setup, list[Measurement]]:
    """The setup that was asked for, and an empty measurement for each case in it."""
    study, python = (
        part.study,
        python_for(_with_own(request, part, config), config, part.environment),
    )
    seen = fingerprint_of(request, study, python)
    data = Path(study.data) if study.data else None
    own = config.of_study[study.name]
    setup = setups.for_study(study, part.device, python, data, request.cores, request.name, own)
    return setup, [Measurement(case, LOCAL.name, node_name(), run, seen) for case in part.cases]


def _with_own(request: Request, part: Part, config: Config) -> Request:
    """A setup that names no Python gets the one that the study's settings name, if any."""
    own = part.study.python(config.of_study[part.study.name])
    return replace(request, python=own) if own and not request.python else request
