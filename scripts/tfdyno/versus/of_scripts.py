"""Times a whole script in both setups, as `explain` projects it."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from tfdyno import environments
from tfdyno.config.sections import Config
from tfdyno.explain import cases, contents, pythons
from tfdyno.machine import fingerprint
from tfdyno.machine.hardware import node_name
from tfdyno.measure.cases import FAILED, OK, PENDING, Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options, Setup
from tfdyno.ownership import WorkDirectory
from tfdyno.probe import revision
from tfdyno.probe.revision import Revision
from tfdyno.results.runs import LOCAL_TARGET, Measurement
from tfdyno.results.verdicts import CONFIDENCE
from tfdyno.studies import setups
from tfdyno.studies.job import STUDY
from tfdyno.studies.job.settings import JobSettings
from tfdyno.studies.measuring import Measuring
from tfdyno.studies.study import gpu_status
from tfdyno.util import streams
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import remove_scratch
from tfdyno.versus import revisions
from tfdyno.versus.request import Request
from tfdyno.versus.setups import fingerprint_of, margin_for, python_for
from tfdyno.workdir import invocation, paths

_ROUNDS, _EXTRA_ROUNDS = 3, 17
_SECONDS = 180  # no extra round begins that would end later


@dataclass(frozen=True)
class Script:
    """What one of the two setups runs."""

    request: Request
    settings: JobSettings  # with one file, or a module
    clone: Path | None = None  # if either setup has a revision
    commit: str = ""

    @property
    def file(self) -> Path | None:
        return Path(self.settings.files[0]) if self.settings.files else None

    @property
    def name(self) -> str:
        return self.file.name if self.file else str(self.settings.module)

    @property
    def heading(self) -> str:
        title = self.clone and self.commit and f" ({revisions.title_of(self.clone, self.commit)})"
        where = self.request.in_words
        if self.clone and not self.request.words:
            where = "in the working tree"
        return f"{self.request.name}: {self.name}, {where}{title or ''}"


class _HasFailed(Exception):
    """One setup has, so the other needs no more rounds."""


def with_commits(scripts: Sequence[Script]) -> list[Script]:
    """Refuses a revision that does not exist."""
    if not any(script.request.revision for script in scripts):
        return list(scripts)
    return [
        replace(script, clone=clone, commit=revisions.commit_of(clone, asked) if asked else "")
        for script in scripts
        for clone, asked in [(_clone_of(script), script.request.revision)]
    ]


def _clone_of(script: Script) -> Path:
    """That of the current directory, or else of the script, which may lie in neither."""
    folders = script.file.resolve().parents if script.file else ()
    with suppress(BadRequest):
        return revisions.clone_of(next((f for f in folders if f.is_dir()), Path.cwd()))
    return revisions.clone_of(Path.cwd())


def measure(
    scripts: Sequence[Script],
    config: Config,
    threshold: float,
    use_conda: bool,
    directory: Path | None,
) -> list[Measurement]:
    """One for each. Their log goes to `directory`, or else is kept only if one fails."""
    machine, run = fingerprint.of_machine()["hardware"], invocation.new_name()
    has_gpu = "gpu" in config.devices and gpu_status(machine["gpu"], False)[0] == PENDING
    if not (has_gpu or "cpu" in config.devices):
        raise BadRequest(f"devices asks for a GPU, but {machine['gpu']['reason']}. Leave it out.")
    device = "gpu" if has_gpu else "cpu"
    environment = environments.for_job(STUDY.environments, device, machine) * use_conda
    rows: dict[Setup, list[Measurement]] = {}
    with _scratch() as scratch:
        for script in scripts:
            setup, row = _prepared(script, config, environment, device, scratch)
            rows[setup] = [replace(row, run=run)]
        both = _of_one_kind(list(rows.values()))

        def end_at_a_failure(latest: Measurement) -> None:
            have_run = all(row.replicates or row.status != PENDING for row in both)
            if have_run and any(row.status == FAILED for row in both):
                raise _HasFailed

        with _log(directory, both) as log, suppress(_HasFailed):
            Measuring(
                STUDY,
                device,
                goal_of(config, threshold),
                Options(config.seed, config.timeout, scratch / "workers", log.fileno()),
                Progress(scripts[-1].name, streams.tell, tells_failures=False),
                run,
                log.name,
                end_at_a_failure,
            ).fill_in(rows)
    return [replace(row, status=OK) if row.status == PENDING else row for row in both]


def goal_of(config: Config, threshold: float) -> Goal:
    goal = Goal(config.replicates, config.extra_replicates, margin_for(threshold), CONFIDENCE)
    if "replicates" not in config.from_preset:
        return goal
    extra = _EXTRA_ROUNDS * (config.preset != "smoke")
    return replace(goal, rounds=_ROUNDS, extra_rounds=extra, extra_share=0, seconds=_SECONDS)


def _prepared(
    script: Script, config: Config, environment: str, device: str, scratch: Path
) -> tuple[Setup, Measurement]:
    request, settings, file = script.request, script.settings, script.file
    variables = {} if request.cores else setups.users_threads()
    if script.clone:
        unpacked = Revision(str(script.clone))
        if script.commit:
            unpacked = revisions.unpack(script.clone, script.commit, scratch / request.name)
        unpacked.save(described := scratch / f"{request.name}.json")
        variables[revision.VARIABLE] = str(described)
        if file and not (file := unpacked.content_of(file)).exists() and script.commit:
            raise BadRequest(
                f"{request.revision} has no {script.name}. If it had another name there, give "
                "both scripts: `tfdyno versus OLD NEW`."
            )
    request = replace(request, python=request.python or settings.python)
    own = pythons.checked(request.python) if request.python else None
    is_newer = bool(own and own.release > sys.version_info[:2])
    options = cases.Options(
        file=str(script.file or ""),
        module=settings.module or "",
        name=script.name,
        parts=contents.parts_of(file, bool(settings.arguments), is_newer) if file else [],
        directory=settings.directory or "",
        batch_size=settings.batch_size,
        seed=config.seed,
        seconds=settings.seconds,
    )
    python = python_for(request, config, environment)
    seen = fingerprint_of(request, STUDY, python)
    python = replace(python, variables=variables | dict(python.variables))
    setup = setups.for_study(STUDY, device, python, None, request.cores, request.name, settings)
    # A data set alone is no whole script, so its rate is compared.
    variant = cases.INPUT if options["parts"] == [cases.DATASET] else cases.SCRIPT
    size = str(cases.EXAMPLES_A_TIMING if variant == cases.INPUT else 1)
    case = Case(STUDY.name, script.name, variant, device, size, settings=options)
    return setup, Measurement(case, LOCAL_TARGET, node_name(), "", seen)


def _of_one_kind(rows: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Gives both the new one's key, under which they take turns."""
    (base,), (new,) = rows
    if base.case.variant != new.case.variant:
        raise BadRequest(
            "only one of the two has a model. Compare two trainings, or two data sets."
        )
    base.case = replace(base.case, workload=new.case.workload)
    return [base, new]


@contextmanager
def _scratch() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="tfdyno-versus-")).resolve()
    try:
        yield folder
    finally:
        remove_scratch(folder)


@contextmanager
def _log(directory: Path | None, rows: Sequence[Measurement]) -> Iterator[IO[str]]:
    if directory:
        with WorkDirectory(directory).new_log(paths.VERSUS_LOG) as log:
            yield log
        return
    with tempfile.NamedTemporaryFile("w", prefix="tfdyno-", suffix=".log", delete=False) as log:
        try:
            yield log
        finally:
            if all(row.status != FAILED for row in rows):
                Path(log.name).unlink()
