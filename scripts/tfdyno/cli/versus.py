"""`tfdyno versus`."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli import comparing, run, script_options
from tfdyno.cli.terminal import show
from tfdyno.util import streams
from tfdyno.util.errors import BadRequest, TfdynoError, describe_error
from tfdyno.util.text import counted, first_few

if TYPE_CHECKING:
    from tfdyno.config.sections import Config
    from tfdyno.results.comparison import Change
    from tfdyno.versus.of_scripts import Script
    from tfdyno.versus.request import Request

_SETUPS = ("base", "new")
_THRESHOLD = 5  # percent
_SKIP = 125  # what `git bisect run` takes for a revision that cannot be judged
_WHEN_UNCLEAR = "To settle what is unclear, choose fewer cases, or add --set replicates=20."


def add_to(commands: Any) -> None:
    parser = commands.add_parser("versus", help="time two setups side by side: which is faster?")
    script_options.add_to(parser)
    option = parser.add_argument
    keys = "rev=REVISION, env.NAME=VALUE, cores=N, python=PATH or pip=REQUIREMENTS"
    for name, purpose in zip(_SETUPS, (f"one setup: {keys}", "the other"), strict=True):
        option(
            f"--{name}", action="extend", nargs="*", default=[], metavar="KEY=VALUE", help=purpose
        )
    comparing.add_options(parser, _THRESHOLD)
    option("--bisect", action="store_true", help="exit 125 if it fails or is unclear, for git")
    run.add_settings(parser)
    option("--again", action="store_true", default=None, help="install pip's requirements anew")
    option("--dry-run", action="store_true", help="say what would be measured")
    option("--profile", help=argparse.SUPPRESS)
    parser.usage = (
        "%(prog)s [OPTIONS] (SCRIPT [NEW_SCRIPT] | -m MODULE) [-- ARGUMENTS OF THE SCRIPT]\n"
        "       %(prog)s [OPTIONS] [--study NAME] [-- SNAKEMAKE ARGS]"
    )
    parser.set_defaults(handler=_versus, directory=None)


def _versus(arguments: argparse.Namespace) -> int:
    try:
        return _answer(arguments)
    except (TfdynoError, OSError, MemoryError) as error:
        if not arguments.bisect:
            raise
        # git would take any lower status for a slowdown, and blame the wrong commit.
        show(f"error: {describe_error(error)}", file=sys.stderr)
        return _SKIP


def _answer(arguments: argparse.Namespace) -> int:
    from tfdyno import environments
    from tfdyno.versus import request

    environments.require_supported_platform()
    if arguments.profile:
        raise BadRequest(
            "versus measures the machine that it runs on, so it takes no --profile. "
            "On a cluster, start it on a node: srun --exclusive tfdyno versus ..."
        )
    for words in (getattr(arguments, name) for name in _SETUPS):
        while words and "=" not in words[-1] and Path(words[-1]).suffix in (".py", ".ipynb"):
            arguments.scripts.insert(0, words.pop())  # as in `--base rev=main train.py`
    requests = [request.read(name, getattr(arguments, name)) for name in _SETUPS]
    return (_of_scripts if arguments.scripts or arguments.module else _of_studies)(
        arguments, requests
    )


def _of_scripts(arguments: argparse.Namespace, requests: Sequence["Request"]) -> int:
    from tfdyno.measure.cases import FAILED, REQUEST
    from tfdyno.results.verdicts import UNCLEAR
    from tfdyno.versus import of_scripts, script_verdicts, script_words

    config, threshold = run.settings_of(arguments, None), arguments.threshold / 100
    scripts = of_scripts.with_commits(_scripts(arguments, requests, config))
    heading = [script.heading for script in scripts]
    if arguments.dry_run:
        show(
            *heading,
            f"in at least {counted(of_scripts.goal_of(config, threshold).rounds, 'round')}",
        )
        return 0
    directory = arguments.directory and arguments.directory.expanduser().absolute()
    with streams.output_as_errors():  # standard output is for the answer alone
        base, new = of_scripts.measure(
            scripts, config, threshold, not arguments.no_conda, directory
        )
    for name, side in zip(_SETUPS, (base, new), strict=True):
        if side.cause == REQUEST or (side is base and side.status == FAILED):
            error = BadRequest if side.cause == REQUEST else TfdynoError
            raise error(f"nothing could be compared. In the {name} setup, {side.reason}")
    verdicts = script_verdicts.judge(base, new, threshold)
    whole = verdicts.whole
    if arguments.json:
        comparing.print_json([whole, *verdicts.parts], arguments, verdicts.remarks)
    else:
        lines = [*heading, *comparing.fingerprint_lines([whole])]
        answer = list(script_words.sentences(verdicts))
        comparing.print_blocks([lines, answer, script_words.table(verdicts)], arguments)
    if arguments.bisect and whole.verdict == UNCLEAR:
        return _SKIP
    return int(comparing.fails(whole, arguments.strict))


def _scripts(
    arguments: argparse.Namespace, requests: Sequence["Request"], config: "Config"
) -> list["Script"]:
    from tfdyno.explain import pythons
    from tfdyno.explain.cases import STUDY
    from tfdyno.versus.of_scripts import Script

    files, own = arguments.scripts, config.of_study[STUDY]
    if arguments.study not in (None, [STUDY]):
        raise BadRequest("versus takes a script or --study, but not both. Keep one.")
    if len(files) > 2 or (files and arguments.module):
        raise BadRequest(
            f"versus takes one script, two, or a module, and got {first_few(files)}. "
            "A script's own arguments go after `--`."
        )
    python = own.python or script_options.usual_python(arguments)
    own = replace(
        own,
        module=arguments.module,
        arguments=shlex.join(arguments.arguments) or own.arguments,
        python=pythons.named(arguments.python) if arguments.python else python,
        directory=own.directory or str(Path.cwd()),
        patch=False,
    )
    paths = [[str(Path(file).expanduser().absolute())] for file in files] or [[]]
    return [
        Script(asked, replace(own, files=paths[at]))
        for asked, at in zip(requests, (0, -1), strict=True)
    ]


def _of_studies(arguments: argparse.Namespace, requests: Sequence["Request"]) -> int:
    from tfdyno.results import comparison
    from tfdyno.results.summaries import summarise
    from tfdyno.results.verdicts import UNCLEAR, Criteria
    from tfdyno.versus import of_studies

    if arguments.python or any(asked.revision for asked in requests):
        raise BadRequest(
            f"{'--python' if arguments.python else 'rev'} is for a script. "
            "Name one, as in `tfdyno versus train.py --base rev=main`."
        )
    arguments.directory, arguments.snakemake = arguments.directory or Path(), arguments.arguments
    directory, config = run.read_settings(arguments)
    threshold, extra = arguments.threshold / 100, run.for_snakemake(arguments)
    heading = [f"{asked.name}: {asked.in_words}" for asked in requests]
    if arguments.dry_run:
        keys = [case.key for part in of_studies.plan(config, requests) for case in part.cases]
        rounds = counted(of_studies.goal_of(config, threshold).rounds, "round")
        show(*heading, f"{counted(len(keys), 'case')} both ways, in at least {rounds}:")
        show(*(f"  {key}" for key in keys))
        return 0
    with streams.output_as_errors():
        runs = of_studies.measure(
            directory, config, requests, threshold, not arguments.no_conda, extra
        )
    if isinstance(runs, int):
        return _SKIP if arguments.bisect else runs
    base, new = map(summarise, runs)
    changes = comparison.compare(base, new, Criteria(threshold, is_paired=True))
    has_failed = _require_an_answer(changes)
    is_open = any(pool.judgement.is_open for pool in comparison.pools_of(changes))
    status = comparing.answer(changes, arguments, heading, [_WHEN_UNCLEAR] * is_open)
    is_unclear = any(pool.judgement.verdict == UNCLEAR for pool in comparison.pools_of(changes))
    is_lost = any(change.is_lost for change in changes)
    if arguments.bisect and (has_failed or is_lost or (is_unclear and not status)):
        return _SKIP
    return status or has_failed


def _require_an_answer(changes: Sequence["Change"]) -> int:
    """Returns 1 if a case failed in the base, where it is no regression."""
    from tfdyno.measure.cases import FAILED

    bases = [change.base.measurement for change in changes if change.base]
    failed = [measurement for measurement in bases if measurement.status == FAILED]
    if not any(change.was_compared for change in changes):
        first = (failed or bases)[0]
        raise (TfdynoError if failed else BadRequest)(
            f"nothing could be compared. In the base, {first.case.key} was "
            f"{first.status}: {first.reason}"
        )
    return int(bool(failed))
