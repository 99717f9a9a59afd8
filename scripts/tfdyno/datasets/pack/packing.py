"""From a source to its output folder."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfdyno.datasets.pack import folders, images, output, splitting, workers
from tfdyno.datasets.pack.examples import Examples, Listing
from tfdyno.datasets.pack.request import BadExamples, Remarks, Request
from tfdyno.datasets.pack.splitting import SPLITS
from tfdyno.records.features import Feature
from tfdyno.records.layout import Layout, check_file_count
from tfdyno.records.reshard import unchanging
from tfdyno.util.errors import BadRequest


@dataclass(frozen=True)
class PackedSplit:
    examples: int
    shards: int
    bytes: int
    classes: dict[str, int]


@dataclass(frozen=True)
class Packed:
    splits: dict[str, PackedSplit]
    features: list[Feature]
    class_names: list[str]


def pack(request: Request, target: Path, remarks: Remarks) -> Packed:
    _check(request)
    has_images = request.image or not is_table(request.source)
    with (
        workers.for_images() if has_images else nullcontext() as pool,
        output.new_folder(target, request) as (folder, scratch),
        unchanging([request.source] * request.source.is_file()),
        _examples(request, scratch, pool, remarks) as examples,
    ):
        if not examples.counts.any():
            raise BadExamples(remarks.bad, "No other is left. Check the source and its paths.")
        shards = output.write(examples, remarks.bad, request, folder)
        splits = {
            split: PackedSplit(
                sum(files.values()),
                len(files),
                sum(path.stat().st_size for path in files),
                dict(zip(examples.class_names, counts[1:].tolist(), strict=True)),
            )
            for split, counts in zip(SPLITS, examples.counts, strict=True)
            if (files := shards.get(split))
        }
    _note_gaps(request, examples, remarks)
    return Packed(splits, examples.features, examples.class_names)


def is_table(source: Path) -> bool:
    """A file, or the folder of parts that Spark writes as one Parquet table."""
    return not source.is_dir() or source.suffix.lower() == ".parquet"


def list_images(request: Request, remarks: Remarks) -> Listing:
    if not is_table(request.source):
        return folders.list_images(request.source, remarks)
    from tfdyno.datasets.pack import rows  # pyarrow is slow to import

    return rows.list_images(request, remarks)


def _check(request: Request) -> None:
    source = request.source
    if not os.path.exists(source):  # noqa: PTH110
        raise BadRequest(f"{source} is not a file or folder. Check the path.")
    if not (source.is_dir() or source.is_file()):
        raise BadRequest(f"{source} can be read only once, and pack reads twice. Save it first.")
    if not is_table(source) and (request.image or request.label):
        raise BadRequest(
            f"{source} is a folder, and --image and --label name a table's columns. "
            "Leave them out, or give the table."
        )
    if is_table(source) and request.resize and not request.image:
        raise BadRequest("--resize is for images. Name the column of their files with --image.")
    if request.fractions:
        if len(request.fractions) not in (2, 3):
            raise BadRequest("give --fractions for train, validation and perhaps test: .8,.1,.1")
        Layout(fractions=request.fractions)
    check_file_count(request.shards or 1)


@contextmanager
def _examples(
    request: Request, scratch: Path, pool: Executor | None, remarks: Remarks
) -> Iterator[Examples]:
    if pool is None:
        from tfdyno.datasets.pack import rows

        with rows.examples(request, scratch, remarks) as examples:
            yield examples
        return
    listing = list_images(request, remarks)
    present = set(np.unique(listing.strata % len(SPLITS)).tolist())
    splitting.refuse_second_split(request.fractions, present or {0})
    yield images.examples(listing, request, scratch, pool, remarks)


def _note_gaps(request: Request, examples: Examples, remarks: Remarks) -> None:
    for split, share, counts in zip(SPLITS, request.fractions or (), examples.counts, strict=False):
        if share and not counts.any():
            remarks.notes.append(f"there are too few different examples for a {split} split")
    in_train, in_all = examples.counts[0, 1:], examples.counts[:, 1:].sum(axis=0)
    unseen = np.flatnonzero((in_train == 0) & (in_all > 0)) if in_train.any() else ()
    names = examples.class_names
    remarks.note_some("train has no example of these classes", [names[n] for n in unseen])
