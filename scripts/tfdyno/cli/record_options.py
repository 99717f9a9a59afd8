"""What the record commands share: their options, their warnings, and how they write."""

import atexit
import gc
import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli.terminal import progress_bar, show
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.text import counted
from tfdyno.util.units import parse_size, refuse_split_thousands

if TYPE_CHECKING:
    from tfdyno.records.completeness import Allowed
    from tfdyno.records.inputs import Inputs
    from tfdyno.records.reshard import Options
    from tfdyno.records.streamed import Source

EACH_FILE = "print a list with an object for each file"
ALLOWANCES = {
    "partial": "go on although shards or subfolders are left out",
    "allow_duplicates": "read the inputs as given, even if they repeat each other",
    "mix_splits": "pour splits such as train and test into one",
}
_ON_DISK = "files, folders, globs or NAME@N"
_ANYWHERE = f"{_ON_DISK}, also at URLs; pipes; - for standard input"


def add_command(
    commands: Any,
    name: str,
    summary: str,
    run: Callable[[Namespace], int],
    output: str | None = None,
    json: str | None = None,
) -> ArgumentParser:
    """Adds a record command. `output` is the metavar of --output, and `json` the help of --json."""
    parser = commands.add_parser(name, help=summary, description=summary)
    option = parser.add_argument
    if name == "salvage":
        option("input", metavar="INPUT", help="a file, folder, pipe or URL")
    else:
        option(
            "inputs", nargs="+", metavar="INPUT", help=_ON_DISK if name == "index" else _ANYWHERE
        )
    if output:
        option(
            "--output",
            type=_path_or_pipe if name == "merge" else output_path,
            required=True,
            metavar=output,
        )
        option(
            "--compression",
            type=str.lower,
            choices=("none", "gzip", "zlib"),
            help="default: what the output's ending says, or else the input's",
        )
        option("--force", action="store_true", help="replace an existing output")
        option("--sync", action="store_true", help="flush the output to disk before ending")
    if json:
        option("--json", action="store_true", help=json)
    option("--max-record-size", type=size, default="1GiB", metavar="SIZE", help="default: 1GiB")

    def handler(arguments: Namespace) -> int:
        shorten_start_and_exit()
        return run(arguments)

    parser.set_defaults(handler=handler)
    return parser


def add_allowances(parser: ArgumentParser, may_mix: bool = True) -> None:
    """Adds the options that waive the checks for one complete data set, such as --partial."""
    for key, purpose in ALLOWANCES.items():
        if may_mix or key != "mix_splits":
            parser.add_argument(f"--{key.replace('_', '-')}", action="store_true", help=purpose)


def allowed_by(arguments: Namespace) -> "Allowed":
    from tfdyno.records.completeness import Allowed

    may_mix = getattr(arguments, "mix_splits", True)
    return Allowed(arguments.partial, arguments.allow_duplicates, may_mix)


def complete_inputs(arguments: Namespace, found: "Inputs | None" = None) -> list["Source"]:
    """The input files, once they have passed the checks for one complete data set."""
    from tfdyno.records import completeness, inputs

    found = found or inputs.find(arguments.inputs, arguments.allow_duplicates)
    output = getattr(arguments, "output", None)
    output = output if isinstance(output, Path) else None
    limit = arguments.max_record_size
    note(*completeness.require(with_notes_shown(found), allowed_by(arguments), limit, output))
    return found.files


def add_shuffle(parser: ArgumentParser) -> None:
    parser.add_argument("--shuffle", action="store_true", help="put all records in random order")
    parser.add_argument("--seed", type=non_negative_int, metavar="N", help="of that (default: 0)")


def _seed(arguments: Namespace) -> int | None:
    if getattr(arguments, "shuffle", False):
        return arguments.seed or 0
    if getattr(arguments, "seed", None) is not None:
        raise BadRequest("--seed changes nothing without --shuffle. Add that, or leave it out.")
    return None


def shorten_start_and_exit() -> None:
    """Avoids garbage collection and BLAS's threads: a third of a short command's time."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def output_path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    if text == "-" or re.match(r"\w+://", text):
        raise ArgumentTypeError("output goes to this machine's disk; only merge also takes -")
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def _path_or_pipe(text: str) -> Path | str:
    return text if text == "-" else output_path(text)


def non_negative_int(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def size(text: str) -> int:
    try:
        return parse_size(text)
    except BadRequest as error:
        raise ArgumentTypeError(str(error)) from None


def list_of(convert: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    def parse(text: str) -> tuple[Any, ...]:
        try:
            refuse_split_thousands(text.split(","), text)
            return tuple(convert(item) for item in text.split(","))
        except BadRequest as error:
            raise ArgumentTypeError(str(error)) from None
        except (ValueError, ZeroDivisionError):
            kind = "whole numbers" if convert is int else "numbers"
            raise ArgumentTypeError(f"{text!r} is not {kind} joined by commas") from None

    return parse


def with_notes_shown(found: "Inputs") -> "Inputs":
    note(*found.remarks)
    return found


def note(*texts: str) -> None:
    show(*(f"note: {text}" for text in texts), file=sys.stderr)


@contextmanager
def writing(
    arguments: Namespace, files: Sequence["Source"], passes: int = 1
) -> Iterator["Options"]:
    """Yields the options for writing, with a progress bar. Rewords a failure to write."""
    from tfdyno.records import inputs, reshard

    note(*inputs.recover_folders([str(arguments.output)]))
    with progress_bar(files, passes) as progress:
        try:
            yield reshard.Options(
                arguments.compression,
                arguments.force,
                arguments.sync,
                arguments.max_record_size,
                progress,
                _seed(arguments),
                note,
            )
        except BrokenPipeError:
            raise
        except OSError as error:
            raise not_written(arguments.output, error) from None


def not_written(output: object, error: OSError) -> TfdynoError:
    return TfdynoError(f"{output} was not written: {error.strerror}. Nothing was changed.")


def count_and_compression(records: int, compression: str | None) -> str:
    return (
        f"{counted(records, 'record')}, {'uncompressed' if compression == 'none' else compression}"
    )
