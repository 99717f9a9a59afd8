"""The study `job`: the user's own scripts, as `tfdyno explain` measures them."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tfdyno.explain import contents, pythons
from tfdyno.explain.cases import (
    ARGUMENTS_VARIABLE,
    DATASET,
    FIT,
    INPUT,
    MODEL,
    PATCH_VARIABLE,
    SCRIPT,
    SECONDS_VARIABLE,
    STEP,
    Options,
    cases_of,
    phase_of,
)
from tfdyno.explain.observations import Observations
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.precision import Goal
from tfdyno.measure.tasks import Setup
from tfdyno.probe.ledger import SETUP
from tfdyno.studies.job.settings import JobSettings
from tfdyno.studies.study import (
    TENSORFLOW,
    TENSORFLOW_ENVIRONMENTS,
    TENSORFLOW_LIBRARIES,
    Context,
    Study,
)
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import digest
from tfdyno.util.installation import LIBRARY
from tfdyno.util.redaction import redacted_command

_PATIENCE, _PATIENCE_FOR_A_PATCH = 95, 200  # seconds, so that an answer takes under 2 or 4 minutes
_FOR_A_PATCH = 1.8  # times `most_seconds`
_USUAL_SET_UP = 10  # seconds
_RUNNER = "tfdyno.explain.runner"
_SHARES = {SCRIPT: 15, FIT: 4, INPUT: 4, STEP: 4}  # of `seconds`, for a replicate with its set-up


def _cases(settings: JobSettings, context: Context) -> list[Case]:
    cases: list[Case] = []
    for file in [""] if settings.module else settings.files or ():
        parts = [part for part in (DATASET, MODEL) if f"{file}:{part}" in context.digests]
        code = context.digests[file]
        options = Options(file=file, file_stamp="", code=code, parts=parts, seed=context.seed)
        options |= Options(directory=settings.directory or "", directory_stamp="")
        options |= Options(seconds=settings.seconds)
        if settings.module:
            options["module"] = settings.module
        if settings.arguments:
            options["arguments"] = redacted_command(settings.arguments)
        if parts == [MODEL]:
            options["batch_size"] = settings.batch_size
        cases += cases_of(options, context.device, settings.patch)
    return cases


def _digests(settings: JobSettings) -> dict[str, str]:
    """By file. A key such as `file:model` says that this function of it is to be called."""
    files = settings.files or []
    if not (files or settings.module):
        return {}
    _check(settings)
    python = pythons.checked(settings.python) if settings.python else None
    around = [python and [python.prefix, python.packages], settings.arguments]
    digests = {"": digest(around)}
    is_newer = bool(python and python.release > sys.version_info[:2])
    for file in files:
        parts = contents.parts_of(Path(file), bool(settings.arguments), is_newer)
        digests[file] = digest([contents.digest_of(Path(file)), around])
        digests |= {f"{file}:{part}": "" for part in parts}
    return digests


def _check(settings: JobSettings) -> None:
    files = settings.files or []
    if files and settings.module:
        raise BadRequest("job.files and job.module are both set. Keep one.")
    if len({Path(file).name for file in files}) < len(files):
        raise BadRequest("two of job.files have the same name. Rename one.")
    if settings.directory and not Path(settings.directory).is_dir():
        raise BadRequest(f"job.directory is {settings.directory}, which is no folder. Correct it.")
    try:
        shlex.split(settings.arguments or "")
    except ValueError:
        raise BadRequest("job.arguments has a quote that is never closed. Correct it.") from None


def _setup(settings: JobSettings, python: str, variables: Mapping[str, str]) -> Setup:
    own = {
        ARGUMENTS_VARIABLE: settings.arguments or "",
        PATCH_VARIABLE: "1" * settings.patch,
        SECONDS_VARIABLE: str(_most_seconds(settings)),
    }
    return Setup(
        [python, "-B", str(LIBRARY / "probe/start.py"), _RUNNER],
        {**variables, **own},
        Path(settings.directory) if settings.directory else None,
    )


def _most_seconds(settings: JobSettings) -> float:
    return settings.most_seconds * (_FOR_A_PATCH if settings.patch else 1)


def _goal(settings: JobSettings, goal: Goal) -> Goal:
    """Extra rounds end within the patience. A patch needs several, however long the set-up is."""

    def long_set_ups(replicate: Replicate) -> float:
        seen = Observations.of(replicate)
        costs = seen.whole.costs if seen.whole and seen.change and seen.change.edits else ()
        setup = sum(seconds for line, seconds in costs if line.kind == SETUP)
        return 2 * max(0, setup - _USUAL_SET_UP)  # the script as it is has one too

    most = _most_seconds(settings)
    goal = replace(goal, extra_share=0, seconds=_PATIENCE, most_seconds=most)
    if settings.patch:
        return replace(goal, seconds=min(most, _PATIENCE_FOR_A_PATCH), uncounted=long_set_ups)
    return goal


STUDY = Study(
    folder=Path(__file__).parent,
    settings=JobSettings,
    cases=_cases,
    runners=dict.fromkeys(("cpu", "gpu"), _RUNNER),
    environments=TENSORFLOW_ENVIRONMENTS,
    main_libraries=TENSORFLOW,
    libraries=TENSORFLOW_LIBRARIES,
    packages=("training", "explain", "probe"),
    lacks=lambda settings: (
        "" if settings.files or settings.module else "job.files. Try `tfdyno explain SCRIPT`"
    ),
    digests=_digests,
    process_of=lambda case: f"{case.workload} {phase_of(case)}",
    phase_of=phase_of,
    group_of=lambda case: case.workload,
    python=lambda settings: settings.python,
    setup=_setup,
    goal=_goal,
    narrow_enough=0.15,
    replicate_seconds=lambda case: _SHARES.get(case.variant, 0.3) * case.settings["seconds"] + 0.2,
)
