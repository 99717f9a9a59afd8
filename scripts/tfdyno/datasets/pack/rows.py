"""A table's rows as examples, or as a listing of the images that they name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdyno.datasets.pack import schemas, splitting
from tfdyno.datasets.pack.cells import as_columns, text_column, values_of
from tfdyno.datasets.pack.column_types import STRING, simplified
from tfdyno.datasets.pack.examples import IMAGE, LABEL, PATH, Examples, Listing
from tfdyno.datasets.pack.labels import as_text
from tfdyno.datasets.pack.request import Bad, Remarks, Request
from tfdyno.datasets.pack.schemas import Schema
from tfdyno.datasets.pack.splitting import NO_LABEL, SPLITS
from tfdyno.datasets.pack.table_files import Batch, length_of
from tfdyno.records import shuffling
from tfdyno.records.buckets import KeyedBlock
from tfdyno.records.encoding import Column, concatenated, encode, int_column
from tfdyno.records.features import Feature
from tfdyno.records.framing import Block

# The low bits of a record's shuffle key carry its stratum through the sort.
_STRATUM = (1 << 20) - 1
_SORTING_ROOM = 48 << 20  # less than usual, since Arrow needs memory too


class _Rows(NamedTuple):
    """The usable rows of a batch."""

    columns: dict[str, Column]
    strata: np.ndarray
    bad: dict[int, str]  # the cause for each of the others, by its place in the batch


def _convert(schema: Schema, batch: Batch) -> _Rows:
    count, is_text = length_of(batch), bool(schema.table.separator)
    cells = {name: batch[name] if name in batch else pa.nulls(count) for name in schema.types}
    splits = schema.splits(cells[schema.splits.column]) if schema.splits else np.zeros(count, int)
    columns: dict[str, Column] = {}
    labels, faults = np.full(count, NO_LABEL), {"is not in train, validation or test": splits < 0}
    if label := schema.label:
        if schema.classes:
            is_missing = (labels := schema.classes(cells[label])) == NO_LABEL
        else:
            values = values_of(simplified(cells[label]), schema.types[label], is_text)
            is_missing = pc.is_null(values, nan_is_null=True).to_numpy(zero_copy_only=False)
        faults[f"has no {label}"] = is_missing & (splits == 0)  # test examples may lack labels
        columns |= {label: int_column(labels)} if schema.types[label].feature.classes else {}
    if schema.image:
        columns[schema.image] = text_column(pc.utf8_trim_whitespace(as_text(cells[schema.image])))
        faults["names no file"] = columns[schema.image].sizes == 0
    others = {name: own for name, own in cells.items() if name not in columns}
    columns |= as_columns(others, schema.types, is_text)
    bad = {at: cause for cause, rows in faults.items() for at in np.flatnonzero(rows).tolist()}
    good = np.delete(np.arange(count), list(bad))
    columns = {name: column[good] for name, column in columns.items()} if bad else columns
    return _Rows(columns, splitting.strata_of(labels, splits)[good], bad)


def _note_bad(first_row: int, bad: dict[int, str], remarks: Remarks) -> None:
    remarks.bad += (Bad(f"row {first_row + at + 1}", cause) for at, cause in sorted(bad.items()))


def _encode(schema: Schema, batch: Batch) -> tuple[Block, np.ndarray, dict[int, str]]:
    columns, strata, bad = _convert(schema, batch)
    return encode(columns), strata, bad


@contextmanager
def examples(request: Request, scratch: Path, remarks: Remarks) -> Iterator[Examples]:
    """The rows of a plain table, shuffled on disk."""
    schema = schemas.survey(request, remarks)
    features = [kind.feature for kind in schema.types.values()]
    if schema.splits:
        splitting.refuse_second_split(request.fractions, set(schema.splits.numbers.tolist()))
    classes = len(schema.class_names)
    counts = splitting.count(np.zeros(0, int), classes)

    def keyed() -> Iterator[KeyedBlock]:
        row = 0
        with request.bar("shuffling", schema.rows) as advance:
            for block, strata, bad in schemas.each_batch(schema.table, partial(_encode, schema)):
                keys = shuffling.keys_of(request.seed, 0, row - len(remarks.bad), len(block))
                counts[:] += splitting.count(strata, classes)
                _note_bad(row, bad, remarks)
                row += len(block) + len(bad)
                advance(len(block) + len(bad))
                if len(block):
                    yield block, keys & ~_STRATUM | strata

    with shuffling.sorted_by_key(keyed(), scratch, room=_SORTING_ROOM) as (_, blocks):
        pa.default_memory_pool().release_unused()
        remarks.require_no_bad(request)
        quotas = splitting.quotas_for(counts, request.fractions)
        assign = splitting.Assigner(quotas, request.seed)
        by_class = quotas.reshape(-1, len(SPLITS), len(SPLITS)).sum(axis=1)
        assigned = ((block, assign(keys & _STRATUM)) for block, keys in blocks)
        yield Examples(features, schema.class_names, by_class.T, assigned)


def list_images(request: Request, remarks: Remarks) -> Listing:
    schema = schemas.survey(request, remarks)
    parts, row = [], 0
    for columns, strata, bad in schemas.each_batch(schema.table, partial(_convert, schema)):
        _note_bad(row, bad, remarks)
        row += len(strata) + len(bad)
        parts.append(_Rows({name: c.compacted() for name, c in columns.items()}, strata, {}))
    names = _feature_names(schema)
    features = [
        Feature(PATH, STRING) if name == schema.image else replace(kind.feature, name=names[name])
        for name, kind in schema.types.items()
    ]
    columns = {
        new: concatenated([part.columns[old] for part in parts]) for old, new in names.items()
    }
    strata = np.concatenate([part.strata for part in parts])
    return Listing(request.source.parent, features, columns, schema.class_names, strata)


def _feature_names(schema: Schema) -> dict[str, str]:
    """The files become `path` and the labels `label`. Another column of such a name gives way."""
    names, taken = {name: name for name in schema.types}, {IMAGE, LABEL, PATH, *schema.types}
    for name in sorted({IMAGE, LABEL, PATH} & names.keys()):
        while names[name] in taken:
            names[name] += "_"
    return names | {old: new for old, new in ((schema.image, PATH), (schema.label, LABEL)) if old}
