"""Checks listed images on all cores, and gives each its split.

The splits depend on which images are good and which are copies. So the records wait in temporary
files, already shuffled, until all have been seen.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfdyno.datasets.pack import image_files, splitting
from tfdyno.datasets.pack.examples import IMAGE, PATH, Examples, Listing
from tfdyno.datasets.pack.request import Bad, Remarks, Request
from tfdyno.datasets.pack.splitting import SPLITS
from tfdyno.datasets.pack.workers import in_order
from tfdyno.machine.hardware import usable_cores
from tfdyno.records.buckets import KeyedBlock
from tfdyno.records.encoding import Column, bytes_column, encode
from tfdyno.records.features import Feature
from tfdyno.records.reader import THREADED_BLOCKS, read_blocks
from tfdyno.records.shuffling import keys_of
from tfdyno.records.writer import append_to
from tfdyno.util.errors import TfdynoError
from tfdyno.util.text import counted

_LARGEST_TASK, _TASKS_A_CORE = 128, 16
_HELD_BYTES = 4 << 20


class _Task(NamedTuple):
    folder: bytes
    columns: dict[str, Column]
    resize: int | None
    output: Path


class _Done(NamedTuple):
    digests: np.ndarray  # of each file, or 0 for a bad one
    causes: dict[int, str]  # of the bad ones, by their place in the task
    converted: Counter[str]


def examples(
    listing: Listing, request: Request, scratch: Path, pool: Executor, remarks: Remarks
) -> Examples:
    total, cores = len(listing.strata), usable_cores()
    order = np.argsort(keys_of(request.seed, 0, 0, total), kind="stable")
    step = min(_LARGEST_TASK, 1 + total // (cores * _TASKS_A_CORE))
    outputs = {first: scratch / str(first) for first in range(0, total, step)}
    tasks = (
        _Task(
            os.fsencode(listing.folder),
            {
                name: c[order[first : first + step]].compacted()
                for name, c in listing.columns.items()
            },
            request.resize,
            output,
        )
        for first, output in outputs.items()
    )
    digests, causes = np.empty(total, np.uint64), dict[int, str]()
    with request.bar("checking", total) as advance:
        try:
            for first, done in zip(outputs, in_order(pool, _pack, tasks, 4 * cores), strict=True):
                digests[first : first + step] = done.digests
                causes |= {int(order[first + at]): cause for at, cause in done.causes.items()}
                remarks.converted += done.converted
                advance(len(done.digests))
        finally:
            pool.shutdown(cancel_futures=True)  # before anyone removes the folder that it writes in
    paths = listing.columns[PATH]
    for row, path in zip(bad := sorted(causes), paths[np.array(bad, int)], strict=True):
        remarks.bad.append(Bad(os.fsdecode(path), causes[row]))
    remarks.require_no_bad(request)

    is_good = ~np.isin(order, bad)
    rows, copies = order[is_good], splitting.identical(digests[is_good])
    strata = listing.strata[rows]
    classes = len(listing.class_names)
    quotas = splitting.quotas_for(splitting.count(strata, classes), request.fractions)
    splits = splitting.assign(strata, copies, quotas, request.seed)
    _note_copies([rows[group] for group in copies], listing, remarks)
    # Counted anew, since copies may not fit the quotas.
    counts = splitting.count(strata - strata % len(SPLITS) + splits, classes)
    features = [Feature.image(IMAGE), *listing.features]
    by_split = counts.reshape(-1, len(SPLITS)).T
    return Examples(features, listing.class_names, by_split, _drain(outputs, splits))


def _pack(task: _Task) -> _Done:
    """Runs in a worker: writes the records of the task's good images to its file."""
    paths = list(task.columns[PATH])
    done = _Done(np.zeros(len(paths), np.uint64), {}, Counter())
    held: dict[int, bytes] = {}
    task.output.touch()
    image_files.read_ahead(task.folder, paths)
    for at, path in enumerate(paths):
        try:
            original = image_files.read(task.folder, path)
            held[at], reason = image_files.check(original, task.resize)
            done.digests[at] = int.from_bytes(hashlib.sha256(original).digest()[:8])
            done.converted.update([reason] if reason else [])
        except image_files.BadImage as error:
            done.causes[at] = str(error)
        if held and (at == len(paths) - 1 or sum(map(len, held.values())) > _HELD_BYTES):
            columns = {name: column[np.array([*held])] for name, column in task.columns.items()}
            append_to(task.output, encode(columns | {IMAGE: bytes_column([*held.values()])}).framed)
            held.clear()
    return done


def _drain(files: dict[int, Path], splits: np.ndarray) -> Iterator[KeyedBlock]:
    """Deletes each file once it is read, so the disk holds little more than the output."""
    first = 0
    for path in files.values():
        for block in read_blocks(path, path.stat().st_size, ahead=THREADED_BLOCKS):
            yield block.slice(0, len(block)), splits[first : (first := first + len(block))]
        path.unlink()
    if first != len(splits):
        raise TfdynoError("a temporary file came back changed. Check the disk, and run again.")


def _note_copies(copies: list[np.ndarray], listing: Listing, remarks: Remarks) -> None:
    labels, splits = np.divmod(listing.strata, len(SPLITS))
    for values, text in (
        (splits, "in more than one of your splits, which flatters a model"),
        (labels, "in more than one class"),
    ):
        groups = [np.sort(group) for group in copies if np.ptp(values[group])]
        if groups:
            first = min(groups, key=lambda group: group[0])
            pair = np.array([first[0], first[values[first] != values[first[0]]][0]])
            example = " and ".join(map(os.fsdecode, listing.columns[PATH][pair]))
            remarks.notes.append(
                f"identical files are {text}: {counted(len(groups), 'case')}, such as {example}"
            )
