"""Turns files, folders and globs into an ordered list of files, and finds gaps in shard sets."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tfdyno.errors import BadRequest
from tfdyno.records.compression import starts_like_records
from tfdyno.records.reader import open_input

_COMPANION = re.compile(r".*\.(idx|index|json|md|txt|ya?ml)|_SUCCESS|README|LICENSE", re.IGNORECASE)
_MEMBER = re.compile(r"(?P<before>.*?)(?P<number>\d+)(?P<after>-of-(?P<total>\d+)\D*)", re.DOTALL)
_MOST_MISSING = 100


@dataclass
class Inputs:
    files: list[Path] = field(default_factory=list)
    listed: list[Path] = field(default_factory=list)  # those that came from a folder or a glob
    passed_over: list[Path] = field(default_factory=list)


def natural_key(path: str | Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", str(path))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], str(path)


def find(arguments: Sequence[str]) -> Inputs:
    inputs = Inputs()
    # A shell puts part-10 before part-2. Any other order is the user's own, and is kept.
    from_shell = list(arguments) in (sorted(arguments), sorted(arguments, key=_collation_key))
    for argument in sorted(arguments, key=natural_key) if from_shell else arguments:
        path = Path(os.path.expanduser(argument))  # noqa: PTH111
        if argument and os.path.lexists(path) and not path.is_dir():
            inputs.files.append(path)
            continue
        matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        entries = {
            entry for match in matches for entry in (match.iterdir() if match.is_dir() else [match])
        }
        if not argument or not (entries or path.is_dir()):
            raise BadRequest(
                f"{argument!r} is not a file or folder, and matches none. Check the path."
            )
        before = len(inputs.files)
        for entry in sorted(entries, key=natural_key):
            if _is_input(entry):
                inputs.files.append(entry)
                inputs.listed.append(entry)
            elif not entry.name.startswith("."):
                inputs.passed_over.append(entry)
        if len(inputs.files) == before:
            raise BadRequest(
                f"{argument} has no TFRecord files. For subfolders, use a '**/*' glob."
            )
    for path in inputs.files:
        open_input(path).close()  # so that a bad request fails before hours of work
    return inputs


def _collation_key(name: str) -> str:
    """How most locales sort: without punctuation or case."""
    return re.sub(r"[\W_]", "", name).lower()


def _is_input(path: Path) -> bool:
    """Only what is plainly something else is passed over: a damaged file must not vanish."""
    if path.is_dir() or path.name.startswith("."):
        return False
    if not _COMPANION.fullmatch(path.name):
        return True
    with open_input(path) as file:
        return starts_like_records(file)


def missing_members(files: Sequence[Path]) -> Iterator[Path]:
    """Members of the files' `-of-N` sets that are neither among them nor beside them on disk."""
    given = {path.name for path in files}
    sets = {}
    for path in files:
        if member := _MEMBER.fullmatch(path.name):
            sets[path.parent, member["before"], member["after"]] = member
    for (folder, before, after), member in sets.items():
        total = int(member["total"])
        width = len(member["number"]) if len(member["number"]) == len(member["total"]) else 0
        width = len(member["number"]) if member["number"].startswith("0") else width
        present = {
            int(other["number"])
            for other in map(_MEMBER.fullmatch, {*given, *os.listdir(folder)})  # noqa: PTH208
            if other and (other["before"], other["after"]) == (before, after)
        }
        first = 1 if total in present and 0 not in present else 0  # some tools count from 1
        absent = (number for number in range(first, first + total) if number not in present)
        for number in islice(absent, _MOST_MISSING):
            yield folder / f"{before}{number:0{width}d}{after}"
