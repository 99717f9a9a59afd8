"""Reads a table through once, to learn its columns' types, its classes and its own splits."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from tfdyno.datasets.arrays import MOST_CLASSES
from tfdyno.datasets.pack import class_names, column_types, labels
from tfdyno.datasets.pack.class_names import caseless
from tfdyno.datasets.pack.column_types import STRING, ColumnType, Profile
from tfdyno.datasets.pack.examples import LABEL
from tfdyno.datasets.pack.image_files import ENDING
from tfdyno.datasets.pack.labels import Lookup
from tfdyno.datasets.pack.request import Remarks, Request
from tfdyno.datasets.pack.table_files import Batch, TableFile, length_of, open_table
from tfdyno.datasets.pack.workers import in_order
from tfdyno.machine.hardware import usable_cores
from tfdyno.util.errors import BadRequest, TfdynoError, one_line
from tfdyno.util.text import first_few

_MOST_THREADS = 6  # one thread parses, and more would only hold memory
_SPLIT_COLUMN = "split"
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Schema:
    table: TableFile
    rows: int
    types: dict[str, ColumnType]  # by column; those of the label and the images among them
    image: str | None
    label: str | None
    classes: Lookup | None  # None if there is no label, or it is a quantity
    splits: Lookup | None

    @property
    def class_names(self) -> list[str]:
        return list(self.classes.names) if self.classes else []


def each_batch(table: TableFile, work: Callable[[Batch], _Result]) -> Iterator[_Result]:
    """Arrow and NumPy release the GIL, so threads are enough."""
    threads = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool, closing(table.batches()) as batches:
        try:
            yield from in_order(pool, work, batches, 2 * threads)
        except pa.ArrowException as error:
            raise TfdynoError(
                f"{table.path} has a value that pack cannot store, or it changed while it was read "
                f"({one_line(error)}). Keep to numbers, text, bytes and times."
            ) from None


def survey(request: Request, remarks: Remarks) -> Schema:
    table = open_table(request.source, list(filter(None, (request.image, request.label))), remarks)
    rows, profiles, distinct = _read_through(table, request, remarks)
    image = _column(table, list(profiles), request.image, "--image")
    usual_label = LABEL if image and LABEL in map(caseless, profiles) else None
    label = _column(table, list(profiles), request.label or usual_label, "--label")
    if image and image == label:
        raise BadRequest(f"--image and --label both name {image}. Name two columns.")
    for name in table.unnamed:
        if name in profiles and not profiles[name].filled:  # a separator at the end of each row
            del profiles[name]
    types = column_types.choose(table, profiles, rows, remarks)
    for name in (name for name in (image, label) if name and types[name].feature.shape):
        raise BadRequest(f"{name} holds lists. --image and --label take one value for each row.")
    classes = None
    if label and label in distinct:
        types[label], classes = labels.classes(types[label], distinct[label], rows, remarks)
    elif label and types[label].holds == STRING:
        raise class_names.too_many(label)
    named = [name for name in distinct if caseless(name) == _SPLIT_COLUMN and name != label]
    splits = labels.splits(named[0], distinct[named[0]]) if named else None
    return Schema(table, rows, types, image, label, classes, splits)


def _read_through(
    table: TableFile, request: Request, remarks: Remarks
) -> tuple[int, dict[str, Profile], dict[str, list[str]]]:
    """The number of rows, each column's profile, and the different labels and splits."""
    keys, too_varied = {caseless(request.label or LABEL), _SPLIT_COLUMN}, set[str]()

    def look(batch: Batch) -> tuple[Batch, dict[str, Profile], dict[str, list[str]]]:
        own = column_types.profile_each(batch, table.separator, profiles)
        wanted = [name for name in batch if caseless(name) in keys and own[name].lengths <= {None}]
        texts = {name: labels.as_text(batch[name]) for name in wanted if name not in too_varied}
        return batch, own, {name: pc.unique(c).drop_null().to_pylist() for name, c in texts.items()}

    rows = 0
    profiles: dict[str, Profile] = {}
    distinct: dict[str, set[str]] = {}
    with request.bar("reading", None) as advance:
        for batch, own, cells in each_batch(table, look):
            if not rows:
                _check_start(table, batch, request, remarks)
            # A new mapping, since the threads read the old one.
            profiles = profiles | {
                name: profiles.get(name, Profile()).followed_by(found, rows)
                for name, found in own.items()
            }
            for name in cells:
                distinct.setdefault(name, set()).update(cells[name])
                too_varied |= {name} if len(distinct[name]) > MOST_CLASSES else set()
            rows += length_of(batch)
            advance(length_of(batch))
    if not rows:
        raise BadRequest(f"{table.path} has no rows. Save the table again.")
    return (
        rows,
        profiles,
        {n: sorted(cells) for n, cells in distinct.items() if n not in too_varied},
    )


def _check_start(table: TableFile, batch: Batch, request: Request, remarks: Remarks) -> None:
    """Refuses a wrong column at once, and points out a column of images that was not named."""
    if table.separator or table.path.suffix.lower() == ".parquet":  # JSON may add keys later
        _column(table, list(batch), request.image, "--image")
        _column(table, list(batch), request.label, "--label")
    for name, cells in () if request.image else batch.items():
        if cells.type in (pa.string(), pa.large_string()):
            are_files = pc.match_substring_regex(cells[:16], rf"(?i){ENDING}\s*$")
            if are_files.true_count and not are_files.false_count:
                remarks.notes.append(
                    f"{name} is packed as text. For its images, add --image {name}"
                )


def _column(table: TableFile, names: list[str], wanted: str | None, option: str) -> str | None:
    if wanted is None or wanted in names:
        return wanted
    alike = [name for name in names if caseless(name) == caseless(wanted)]
    if len(alike) != 1:
        raise BadRequest(
            f"{table.path} has no column {wanted}. Give {option} one of: {first_few(names, 40)}."
        )
    return alike[0]
