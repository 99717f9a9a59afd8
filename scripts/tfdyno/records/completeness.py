"""Checks that the inputs are one complete data set: nothing missing, nothing twice, one split."""

import glob
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tfdyno.records import duplicates, shard_sets
from tfdyno.records.inputs import Inputs, record_files_below
from tfdyno.records.metadata import Split, splits_in
from tfdyno.records.reader import DEFAULT_MAX_RECORD_SIZE
from tfdyno.records.remote import Location, located, resolved
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.split_names import splits_named
from tfdyno.util.text import first_few


@dataclass(frozen=True)
class Allowed:
    """The checks that the user has waived, as with --partial."""

    partial: bool = False
    duplicates: bool = False
    mixed_splits: bool = False


def require(
    inputs: Inputs,
    allowed: Allowed,
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE,
    output: Path | None = None,
) -> list[str]:
    """Raises unless the inputs pass every check that is not waived. Returns notes for the user."""
    files, notes = located(inputs.files), []
    for info in inputs.damaged_metadata:
        raise TfdynoError(
            f"{info} is damaged, so the files beside it cannot be checked against it. "
            "Copy it again, or move it away."
        )
    if not allowed.mixed_splits:
        _refuse_mixed_splits(files)
    # Before the gaps, since a stray copy of one shard looks like a set that lacks all the others.
    if not allowed.duplicates:
        duplicates.refuse(files, max_record_size)
    if not allowed.partial:
        notes += refuse_gaps(inputs)
        _refuse_records_left_out(inputs, output)
    names = list(map(str, shard_sets.sets_among(files).values()))
    if names[1:]:
        notes.append(f"reading {len(names):,} different sets: {first_few(names, 10)}")
    return notes


def refuse_gaps(inputs: Inputs) -> list[str]:
    """Refuses an incomplete shard set, even file by file, since a shell's glob looks the same."""
    sets = [s for s in shard_sets.sets_among(located(inputs.files)).values() if any(s.gaps())]
    beside, listed = shard_sets.sets_beside(sets), set().union(*inputs.listings)
    for found in sets:
        is_lone = len(found.numbers) == 1 and listed.isdisjoint(found.files)
        gap = next(found.gaps_in_folder(beside), None)
        # One of two is also what a glob gives when the other is lost.
        if gap and (not is_lone or found.total == 2):
            raise TfdynoError(f"{gap}. Restore it, or add --partial to go on without it.")
        if not is_lone:
            raise BadRequest(
                f"only {len(found.numbers):,} of the {found.total:,} shards of {found} are among "
                f"the inputs; {next(found.gaps()).path.name} is not. Name all, or add --partial."
            )
    return [f"{found.files[0]} is only one of {found.total:,} shards" for found in sets]


def _refuse_records_left_out(inputs: Inputs, output: Path | None) -> None:
    """Refuses a folder whose subfolders hold records that would not be read."""
    if not inputs.subfolders:
        return
    read, written = set(map(resolved, located(inputs.files))), output and output.resolve()
    for folder in inputs.subfolders:
        for path in record_files_below(folder):
            real = resolved(path)
            is_output = written and isinstance(real, Path) and real.is_relative_to(written)
            if real not in read and not is_output:
                raise BadRequest(
                    f"{path} holds records too, but subfolders are not read. To read them, use "
                    f"{_glob(folder.parent, '', '**/*')}. To leave them out, add --partial."
                )


def _refuse_mixed_splits(files: Sequence[Location]) -> None:
    """Refuses files of several splits, going by their metadata, names or folders."""
    globs: dict[str, str] = {}  # one for each split
    stated = cache(splits_in)
    for path in files:
        name, start = split_of(path, stated(path.parent))
        if name and name not in globs:
            globs[name] = _glob(path.parent, start, "*")
    if len(globs) > 1:
        raise BadRequest(
            f"the inputs are of the splits {', '.join(globs)}, which would be poured into one. "
            f"Take one at a time: {', then '.join(globs.values())}. To mix them, add --mix-splits."
        )


def split_of(path: Location, stated: Sequence[Split]) -> tuple[str, str]:
    """A file's split, if it has one, and how the names of that split's files start."""
    splits = [split for split in stated if path.name.startswith(split.prefix)]
    if split := max(splits, key=lambda split: len(split.prefix), default=None):
        return split.name, split.prefix
    if name := "+".join(splits_named(path.name)):
        return name, re.sub(r"\d+(-of-.*)?$", "", shard_sets.stem(path))
    return "+".join(splits_named(path.parent.name) if path.parent.name.isalpha() else ()), ""


def _glob(folder: Location, start: str, wildcard: str) -> str:
    return shlex.quote(glob.escape(str(folder / f"{start}_"))[:-1] + wildcard)
