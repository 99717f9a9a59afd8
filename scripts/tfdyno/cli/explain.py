"""`tfdyno explain`."""

import argparse
import json
import shlex
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli import run, script_options
from tfdyno.cli.terminal import show
from tfdyno.util import streams
from tfdyno.util.errors import BadRequest
from tfdyno.util.text import first_few

if TYPE_CHECKING:
    from tfdyno.config.sections import Config
    from tfdyno.results.runs import Run

_OWN_DIRECTORY = Path(".tfdyno/explain")
_FEWEST_REPLICATES = 3  # with which a gain can be clear


def add_to(commands: Any) -> None:
    parser = commands.add_parser("explain", help="why is my training slow, and what fixes it?")
    option = parser.add_argument
    script_options.add_to(parser)
    option(
        "--patch", metavar="FILE", type=Path, help="write the best fixes as a diff that was tried"
    )
    run.add_options(parser, may_be_dry=True, has_snakemake=False)
    option("--json", action="store_true", help="print one JSON object for each measured device")
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [-- ARGUMENTS OF THE SCRIPT]"
    parser.set_defaults(handler=_explain, goal=None, directory=None)


def _explain(arguments: argparse.Namespace) -> int:
    from tfdyno import environments
    from tfdyno.cli import patch_file
    from tfdyno.explain.findings.answers import answers
    from tfdyno.explain.findings.explanation import explanations
    from tfdyno.results.summaries import summarise

    environments.require_supported_platform()
    directory, config = (
        (arguments.directory or _OWN_DIRECTORY).expanduser().absolute(),
        _settings(arguments),
    )
    if arguments.patch:
        patch_file.require_free(arguments.patch, directory)
    # `run.start` also refuses cluster.targets without a profile.
    is_direct = not (arguments.profile or arguments.dry_run or config.cluster.targets)
    with streams.output_as_errors() if arguments.json else nullcontext():
        status, finished = (_here if is_direct else _through_run)(arguments, directory, config)
    if finished and not arguments.directory and not (ignore := directory / ".gitignore").exists():
        ignore.write_text("*\n")  # it lies inside the user's project
    explained = list(explanations(summarise(finished))) if finished else []
    # A script takes a GPU where there is one.
    patched, diff = max(explained, key=lambda answer: answer.device != "cpu", default=None), ""
    if arguments.patch and patched:
        with streams.output_as_errors() if arguments.json else nullcontext():
            diff = patch_file.write(patched, arguments.patch, directory)
    for answer in answers(explained, patched if diff else None, diff) if arguments.json else ():
        print(json.dumps(answer))
    return status


def _settings(arguments: argparse.Namespace) -> "Config":
    """A project's config.yaml is seldom meant for tfdyno, so only a cluster's settings are read."""
    from tfdyno.config.reading import Layer
    from tfdyno.explain.cases import DATASET, MODEL, STUDY

    if arguments.study not in (None, [STUDY]):
        raise BadRequest(f"explain measures only the study {STUDY}. For others, use `tfdyno run`.")
    chosen = Layer({"studies": [STUDY], STUDY: _script(arguments)}, "command line", Path.cwd())
    site = (arguments.directory or Path()) if arguments.profile else None
    usual = Layer(
        {STUDY: {"python": script_options.usual_python(arguments)}}, "the path", Path.cwd()
    )
    config = run.settings_of(arguments, site and site.expanduser(), chosen, first=usual)
    own = config.of_study[STUDY]
    own = replace(own, directory=own.directory or str(Path.cwd()))
    if "replicates" in config.from_preset:
        config = replace(config, replicates=max(config.replicates, _FEWEST_REPLICATES))
    elif f"{STUDY}.most_seconds" in config.from_preset:
        own = replace(own, most_seconds=10**6)
    # A script may read any file, so an earlier answer cannot be known to hold.
    is_run = not any(key.endswith((f":{DATASET}", f":{MODEL}")) for key in config.digests[STUDY])
    config = replace(
        config, of_study={**config.of_study, STUDY: own}, again=config.again or is_run or own.patch
    )
    return config


def _script(arguments: argparse.Namespace) -> dict[str, object]:
    """The settings that the command line gives for it."""
    from tfdyno.explain import pythons

    named = [*arguments.scripts, *filter(None, [arguments.module])]
    if not named:
        raise BadRequest("name the script, as in `tfdyno explain train.py`.")
    if named[1:]:
        raise BadRequest(
            f"explain takes one script, and got {first_few(named)}. "
            "A script's own arguments go after `--`."
        )
    given: dict[str, object] = {"files": arguments.scripts or None, "module": arguments.module}
    if arguments.patch:
        given["patch"] = True
    if arguments.arguments:
        given["arguments"] = shlex.join(arguments.arguments)
    return given | ({"python": pythons.named(arguments.python)} if arguments.python else {})


def _here(arguments: argparse.Namespace, directory: Path, config: "Config") -> tuple[int, "Run"]:
    from tfdyno.explain.cases import PATCHED, STUDY
    from tfdyno.measure.cases import FAILED, FOLLOWS, REQUEST
    from tfdyno.workdir import direct

    finished = direct.run(directory, config, not arguments.no_conda)
    failed = [r for r in finished.measurements if r.case.study == STUDY and r.status == FAILED]
    failed = [row for row in failed if row.case.variant not in PATCHED]  # that is the fix's fault
    for device in dict.fromkeys(row.case.device for row in failed):
        rows = [row for row in failed if row.case.device == device]
        where = f"on the {device.upper()}, " * (device != "cpu")
        # After a crash, the other cases only point to the one that met it.
        reasons = [row.reason for row in rows if row.cause != FOLLOWS]
        show(*(f"error: {where}{reason}" for reason in dict.fromkeys(reasons)), file=sys.stderr)
    return 2 if any(row.cause == REQUEST for row in failed) else int(bool(failed)), finished


def _through_run(
    arguments: argparse.Namespace, directory: Path, config: "Config"
) -> tuple[int, "Run | None"]:
    """As `tfdyno run --study job`. There is no run if it did not get as far as its results."""
    from tfdyno.results import history
    from tfdyno.util.files import stamp_files

    def stamp() -> str | None:
        return stamp_files([current]) if current.is_file() else None

    current = directory / history.CURRENT
    before, status = stamp(), run.start(arguments, directory, config)
    return status, None if stamp() in (before, None) else history.load(current)
