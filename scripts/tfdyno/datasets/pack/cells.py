"""Converts a table's cells to the type that was chosen for their column."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdyno.datasets.pack import numbers
from tfdyno.datasets.pack.column_types import (
    BOOL,
    JOINED_COLUMNS,
    STRING,
    ColumnType,
    is_list,
    simplified,
    truths,
)
from tfdyno.datasets.pack.numbers import FLOAT32, FLOAT64, INT64
from tfdyno.datasets.pack.table_files import Batch, length_of
from tfdyno.records.encoding import Column, float_column, int_column, raw_column
from tfdyno.records.features import MISSING_INTEGER


def values_of(cells: pa.Array, kind: ColumnType, is_text: bool) -> pa.Array:
    """Single values as int64, float64, text or bytes. `is_text` is for the cells of a CSV file."""
    if kind.holds == STRING:
        cells = cells if cells.type == pa.binary() else cells.cast(pa.string())
        if is_text and pc.string_is_ascii(cells := pc.utf8_trim_whitespace(cells)).false_count:
            cells = pc.utf8_normalize(cells, "NFC")
        return cells
    target = pa.float64() if kind.holds in (FLOAT32, FLOAT64) else pa.int64()
    if not is_text and not pa.types.is_decimal(cells.type):
        return cells.cast(target)
    if kind.holds == BOOL:
        return truths(cells).cast(target)
    if not (read := numbers.read(cells.cast(pa.string()), kind.mark)):
        raise pa.ArrowInvalid("it changed while it was read")
    return numbers.as_integers(*read) if kind.holds == INT64 else read[1]


def as_columns(batch: Batch, types: Mapping[str, ColumnType], is_text: bool) -> dict[str, Column]:
    """Single values of one type are converted together."""
    alike: dict[object, list[str]] = {}
    for name, cells in batch.items():
        kind = types[name]
        key = (cells.type, kind.holds, kind.mark, kind.feature.is_optional)
        is_joined = len(batch) >= JOINED_COLUMNS and not kind.feature.shape and kind.holds != STRING
        alike.setdefault(key if is_joined else name, []).append(name)
    columns: dict[str, Column] = {}
    for names in alike.values():
        rows, parts = length_of(batch), [batch[name] for name in names]
        joined = _as_column(
            pa.concat_arrays(parts) if parts[1:] else parts[0], types[names[0]], is_text
        )
        columns |= {name: joined[n * rows : (n + 1) * rows] for n, name in enumerate(names)}
    return columns


def _as_column(cells: pa.Array, kind: ColumnType, is_text: bool) -> Column:
    cells = simplified(cells)
    if not kind.feature.shape:
        return _encoded(values_of(cells, kind, is_text), kind)
    lists = cells if is_list(cells.type) else simplified(pa.nulls(len(cells), pa.list_(pa.null())))
    column = _encoded(values_of(lists.flatten(), kind, False), kind)
    bounds = lists.offsets.to_numpy().astype(np.int64)
    if kind.holds == FLOAT64:  # one bytes value for the whole list
        return replace(column, starts=bounds[:-1] * 8, sizes=np.diff(bounds) * 8)
    return column.in_lists(bounds)


def text_column(values: pa.Array) -> Column:
    offsets, data = numbers.buffers(values.cast(pa.binary()).fill_null(b""))
    return Column(data, offsets[:-1].astype(np.int64), np.diff(offsets).astype(np.int64))


def _encoded(values: pa.Array, kind: ColumnType) -> Column:
    """An empty cell becomes empty text, NaN, or an integer feature that is left out."""
    if kind.holds == STRING:
        return text_column(values)
    if kind.holds in (FLOAT32, FLOAT64):
        floats = values.to_numpy(zero_copy_only=False)
        return float_column(floats) if kind.holds == FLOAT32 else raw_column(floats)
    if kind.feature.is_optional:
        is_absent = values.is_null().to_numpy(zero_copy_only=False)
        return int_column(values.fill_null(0).to_numpy()).without(is_absent)
    return int_column(
        (values.fill_null(MISSING_INTEGER) if values.null_count else values).to_numpy()
    )
