"""Builds `tf.train.Example` records a column at a time, with no protobuf object for each.

On the wire, a feature is its values behind a prefix that depends only on their size. So each
different prefix is made once, and compiled loops copy prefixes and values into place.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfdyno.records.compression import named_by
from tfdyno.records.framing import FOOTER, HEADER, Block, bounds_of, copy_records, seal
from tfdyno.records.reader import BLOCK_SIZE, THREADED_BLOCKS
from tfdyno.records.writer import write_blocks

Batch = Mapping[str, Any]  # each feature's values, with one entry for each example

# Protobuf's tags for the first three fields, which in a Feature are its three kinds of list.
_FIRST, _SECOND, _THIRD = b"\x0a", b"\x12", b"\x1a"
_NO_KIND = b""
_VARINT_LIMITS = np.array([1 << bits for bits in range(7, 64, 7)], np.uint64)
_FEW_SIZES = 16
_CELL_BYTES = 48  # about what a value needs for its prefix and its place


@dataclass(frozen=True)
class Column:
    """One feature of many examples. Example i has `sizes[i]` bytes of `data`, from `starts[i]`."""

    data: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    kind: bytes = _FIRST
    is_bytes_list: bool = False  # then each value in `data` has its own prefix already
    is_absent: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[bytes]:
        places = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return (self.data[start : start + size].tobytes() for start, size in places)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        absent = None if self.is_absent is None else self.is_absent[rows]
        return replace(self, starts=self.starts[rows], sizes=self.sizes[rows], is_absent=absent)

    def compacted(self) -> Self:
        """A copy that holds no other examples' data."""
        data, bounds = _joined([self])
        return replace(self, data=data, starts=bounds[:-1])

    def without(self, is_absent: np.ndarray) -> Self:
        """The column with the feature left out of some examples."""
        return replace(self, sizes=np.where(is_absent, 0, self.sizes), is_absent=is_absent)

    def in_lists(self, bounds: np.ndarray) -> Self:
        """Gives example i the values from `bounds[i]` to `bounds[i + 1]`."""
        is_bytes = self.kind == _FIRST
        prefixes = [_prefixes(self.sizes, partial(_prefix, _FIRST))] if is_bytes else []
        data, ends = _joined([*prefixes, self])
        starts, sizes = ends[bounds[:-1]], np.diff(ends[bounds])
        return replace(self, data=data, starts=starts, sizes=sizes, is_bytes_list=is_bytes)


def bytes_column(values: Sequence[bytes]) -> Column:
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    return Column(np.frombuffer(b"".join(values), np.uint8), bounds_of(sizes)[:-1], sizes)


def raw_column(rows: np.ndarray) -> Column:
    """Each row's memory as one bytes value."""
    data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
    size = len(data) // max(len(rows), 1)
    return Column(data, np.arange(len(rows)) * size, np.full(len(rows), size))


def float_column(values: np.ndarray) -> Column:
    return replace(raw_column(values.astype("<f4", copy=False)), kind=_SECOND)


def int_column(values: np.ndarray) -> Column:
    bits = values.astype(np.int64, copy=False).view(np.uint64)
    sizes = np.searchsorted(_VARINT_LIMITS, bits, side="right") + 1
    varints = np.empty((len(bits), sizes.max(initial=1)), np.uint8)
    for place in range(varints.shape[1]):
        varints[:, place] = (bits >> np.uint64(7 * place)).astype(np.uint8) | 0x80
    data, starts = varints.reshape(-1), np.arange(len(bits)) * varints.shape[1]
    data[starts + sizes - 1] &= 0x7F
    return Column(data, starts, sizes, _THIRD)


def concatenated(parts: Sequence[Column]) -> Column:
    """The examples of several compacted columns of one feature, in one."""
    data, sizes = (np.concatenate([getattr(p, key) for p in parts]) for key in ("data", "sizes"))
    masks = [part.is_absent for part in parts if part.is_absent is not None]
    is_absent = np.concatenate(masks) if masks else None
    starts = bounds_of(sizes)[:-1]
    return replace(parts[0], data=data, starts=starts, sizes=sizes, is_absent=is_absent)


def encode(columns: Mapping[str, Column]) -> Block:
    """The examples as framed records, with their features in the order of their names."""
    parts = []
    for name, column in sorted(columns.items()):
        make = partial(_feature_prefix, name, column.kind, column.is_bytes_list)
        prefixes = _prefixes(column.sizes, make)
        parts += [prefixes if column.is_absent is None else prefixes.without(column.is_absent)]
        parts += [column]
    sizes = _total_sizes(parts)
    header = _prefixes(sizes, lambda size: bytes(HEADER) + _prefix(_FIRST, size))
    block = Block(*_joined([header, *parts, raw_column(np.zeros((len(sizes), FOOTER), np.uint8))]))
    seal(block.data, block.bounds)
    return block


def _prefix(tag: bytes, size: int) -> bytes:
    """What stands before a field of `size` bytes."""
    digits = [size >> shift & 0x7F | 0x80 for shift in range(0, max(size.bit_length(), 1), 7)]
    return tag + bytes([*digits[:-1], digits[-1] & 0x7F])


@lru_cache(1 << 16)
def _feature_prefix(name: str, kind: bytes, is_bytes_list: bool, size: int) -> bytes:
    """What stands before `size` bytes of a feature's values. It is built from the inside out."""
    prefix = b"" if is_bytes_list or (kind != _FIRST and not size) else _prefix(_FIRST, size)
    for tag in filter(None, (kind, _SECOND)):
        prefix = _prefix(tag, len(prefix) + size) + prefix
    prefix = _prefix(_FIRST, len(key := name.encode())) + key + prefix
    return _prefix(_FIRST, len(prefix) + size) + prefix


def _prefixes(sizes: np.ndarray, make: Callable[[int], bytes]) -> Column:
    least, most = (int(sizes.min()), int(sizes.max())) if len(sizes) else (0, 0)
    if most - least < _FEW_SIZES:
        distinct, chosen = np.arange(least, most + 1), sizes - least
    else:
        distinct, chosen = np.unique(sizes, return_inverse=True)
    return bytes_column(list(map(make, distinct.tolist())))[chosen]


def _total_sizes(parts: Sequence[Column]) -> np.ndarray:
    sizes = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        sizes += part.sizes
    return sizes


def _joined(parts: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Each example's bytes from all parts, one after another, and the examples' bounds."""
    bounds = bounds_of(_total_sizes(parts))
    data, places = np.empty(bounds[-1], np.uint8), bounds[:-1].copy()
    for part in parts:
        copy_records(part.data, part.starts, data, places, part.sizes)
        places += part.sizes
    return data, bounds


def _column_of(values: Any) -> Column:
    """Raises TypeError or ValueError for what no feature can hold."""
    if isinstance(values, list | tuple):
        return _column_of_list(values)
    array = np.asarray(values)
    if array.dtype.kind in "OSUT":
        return _column_of_list(array.tolist())
    # NumPy would drop a mask, and make floats of pandas's integers with gaps.
    kind = getattr(getattr(values, "dtype", None), "kind", "")
    has_gaps = np.ma.is_masked(values) or (kind in ("i", "u") and array.dtype.kind == "f")
    is_huge = array.dtype == np.uint64 and (array >> 63).any()
    if array.dtype.kind not in "biuf" or has_gaps or is_huge:
        raise TypeError
    if array.dtype == np.uint8 and array.ndim > 1:
        return raw_column(array)
    column = (float_column if array.dtype.kind == "f" else int_column)(array.reshape(-1))
    if array.ndim == 1:
        return column
    return column.in_lists(np.arange(len(array) + 1) * (array.size // max(len(array), 1)))


def _column_of_list(values: Sequence[Any]) -> Column:
    if all(isinstance(value, str | bytes) for value in values):
        return bytes_column([v.encode() if isinstance(v, str) else v for v in values])
    if all(isinstance(value, int | np.integer | np.bool_) for value in values):
        return int_column(np.array(values, np.int64))
    if all(isinstance(value, int | float | np.number) for value in values):
        return float_column(np.array(values))
    if any(isinstance(row, str | bytes) or not hasattr(row, "__len__") for row in values):
        raise TypeError
    if all(getattr(row, "dtype", None) == np.uint8 for row in values):
        return bytes_column([np.asarray(row).tobytes() for row in values])
    rows = [np.asarray(row, object).ravel().tolist() for row in values]
    bounds = bounds_of(np.fromiter(map(len, rows), np.int64))
    flat = [value for row in rows for value in row]
    if any(isinstance(value, list | tuple) for value in flat):
        raise TypeError
    column = _column_of_list(flat).in_lists(bounds)
    # Lists that are all empty show no type, and TensorFlow reads a feature without one as any.
    return column if flat else replace(column, kind=_NO_KIND)


def _columns_of(batch: Batch, kinds: dict[str, bytes]) -> dict[str, Column]:
    """`kinds` are those of earlier batches, and gain this one's."""
    columns = {}
    for name, values in batch.items():
        if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
            raise TypeError(f"{name} needs an array or a list, with an entry for each example")
        try:
            column = columns[name] = _column_of(values)
        except (TypeError, ValueError, OverflowError):
            raise TypeError(
                f"{name} must hold only text, bytes, or numbers that fit int64 or a float, "
                "or flat lists of one of those, without gaps"
            ) from None
        if len(column) and column.kind and kinds.setdefault(name, column.kind) != column.kind:
            raise TypeError(f"{name} changes its type between batches. Give arrays of one dtype")
    return columns


def encode_batch(batch: Batch, kinds: dict[str, bytes] | None = None) -> Iterator[Block]:
    """A batch's examples, in blocks of a few megabytes."""
    columns = _columns_of(batch, {} if kinds is None else kinds)
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) != 1:
        raise ValueError(f"every feature needs one entry for each example, but they have {counts}")
    ends = bounds_of(np.sum([column.sizes + _CELL_BYTES for column in columns.values()], axis=0))
    firsts = np.searchsorted(ends, np.arange(0, ends[-1], THREADED_BLOCKS * BLOCK_SIZE))
    for first, stop in pairwise(sorted({*firsts.tolist(), len(ends) - 1})):
        yield encode({name: column[first:stop] for name, column in columns.items()})


def write_examples(
    path: str | os.PathLike[str],
    features: Batch | Iterable[Batch],
    *,
    compression: str | None = None,
) -> int:
    """Write an Example for each entry of the features' arrays. Returns the number of examples."""
    batches: Any = [features] if hasattr(features, "items") else features  # a DataFrame is one
    kinds: dict[str, bytes] = {}
    blocks = (block for batch in batches for block in encode_batch(batch, kinds))
    return write_blocks(Path(path), blocks, compression or named_by(Path(path)) or "none")
