"""The `tfdyno` command. Each subcommand imports what it needs only when it is chosen."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tfdyno.cli import (
    accept,
    compare,
    digest,
    doctor,
    explain,
    head,
    index,
    inspect,
    merge,
    pack,
    report,
    run,
    salvage,
    script_options,
    split,
    verify,
    versus,
)
from tfdyno.cli.terminal import show
from tfdyno.util import streams
from tfdyno.util.errors import TfdynoError, describe_error
from tfdyno.util.redaction import redacted
from tfdyno.util.text import escaped


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(escaped(redacted(message)))  # it may quote an argument


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfdyno", description="How fast is this machine for TensorFlow work, and why?"
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for_records = (pack, split, merge, verify, digest, inspect, head, index, salvage)
    for command in (run, explain, doctor, versus, compare, accept, report, *for_records):
        command.add_to(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    streams.repair()
    if sys.platform == "win32":
        show(
            "error: on Windows, tfdyno runs in WSL2. Get that with `wsl --install`.",
            file=sys.stderr,
        )
        return 2
    parser = make_parser()
    words = list(sys.argv[1:] if argv is None else argv)
    takes_a_script = words[:1] in (["explain"], ["versus"])
    arguments = script_options.parse(parser, words) if takes_a_script else parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(version("tfdyno"))
        return 0
    if "handler" not in arguments:
        parser.error("name a command, such as `tfdyno run`")
    _make_paths_absolute()
    # These clean up as Ctrl-C does. Under nohup, SIGHUP stays ignored.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        status = arguments.handler(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        streams.drop_output()
        return 128 + signal.SIGPIPE
    except (TfdynoError, OSError, MemoryError) as error:
        streams.flush()  # or an output that is full would fail again at exit
        show(f"error: {describe_error(error)}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        return 128 + signal.SIGINT


def _make_paths_absolute() -> None:
    """Jobs and workers start in the work directory, where a relative path would mean another."""
    if cache := os.environ.get("TFDYNO_CACHE"):
        os.environ["TFDYNO_CACHE"] = str(Path(cache).expanduser().absolute())
    if folders := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders.split(os.pathsep)))
