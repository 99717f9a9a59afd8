"""Chooses each column's type from all of its cells, as the narrowest that loses nothing."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdyno.datasets.pack import numbers
from tfdyno.datasets.pack.numbers import COMMA, FLOAT32, FLOAT64, INT64, POINT
from tfdyno.datasets.pack.request import Remarks
from tfdyno.datasets.pack.table_files import Batch, TableFile, length_of
from tfdyno.records.features import Feature
from tfdyno.util.errors import BadRequest, one_line

BOOL, STRING = "bool", "string"
_BY_PREFERENCE = (BOOL, INT64, FLOAT32, FLOAT64, STRING)
# In a wide table a batch has few rows, and a call for each column would cost more than its work.
JOINED_COLUMNS = 32
_TRUTHS = pa.array(["false", "true"])
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_LIKE_A_NUMBER = r"^[^\pL\pN]{0,2}\pN([\pN.,]*\pN)?\s?[^\pN.]{0,4}$"  # with a unit or a currency


@dataclass
class Profile:
    """What some cells of a column have shown."""

    # The types that hold them, if the decimal mark is a point and if it is a comma.
    types: dict[str, set[str]] = field(
        default_factory=lambda: {mark: set(_BY_PREFERENCE) for mark in (POINT, COMMA)}
    )
    filled: int = 0
    marks: set[str] = field(default_factory=set)  # those that occur
    lengths: set[int | None] = field(default_factory=set)  # least and most; None if not a list
    units: set[str] = field(default_factory=set)  # of times
    words: int = 0  # cells that are not at all like a number
    no_number: tuple[int, str] | None = None  # the first such row, and its cell

    def followed_by(self, later: "Profile", first_row: int) -> "Profile":
        no_number = later.no_number and (first_row + later.no_number[0], later.no_number[1])
        return Profile(
            {mark: types & later.types[mark] for mark, types in self.types.items()},
            self.filled + later.filled,
            self.marks | later.marks,
            self.lengths | later.lengths,
            self.units | later.units,
            self.words + later.words,
            self.no_number or no_number,
        )

    def best(self, mark: str = POINT) -> str:
        return (
            next(name for name in _BY_PREFERENCE if name in self.types[mark])
            if self.filled
            else STRING
        )


@dataclass(frozen=True)
class ColumnType:
    holds: str  # one of _BY_PREFERENCE
    mark: str
    feature: Feature


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def simplified(column: pa.Array) -> pa.Array:
    """The column as numbers, text, bytes or decimals, or as lists of one of those."""
    kind = column.type
    if is_list(kind) and not pa.types.is_nested(kind.value_type):
        lengths = pc.list_value_length(column).fill_null(0).cast(pa.int32())
        offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
        return pa.ListArray.from_arrays(offsets, simplified(column.flatten()))
    if pa.types.is_nested(kind):
        rows = column.to_pylist()
        as_json = [
            None if r is None else json.dumps(r, ensure_ascii=False, default=str) for r in rows
        ]
        return pa.array(as_json, pa.string())
    if pa.types.is_dictionary(kind):
        return simplified(column.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return simplified(column.storage)
    if pa.types.is_temporal(kind):
        return column.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    if kind == pa.float16():
        return column.cast(pa.float32())
    if "string" in str(kind):
        return column.cast(pa.string())
    return column.cast(pa.binary()) if "binary" in str(kind) else column


def truths(cells: pa.Array) -> pa.Array:
    """1 for `true` and 0 for `false`, in any letter case, and otherwise null."""
    return pc.index_in(pc.ascii_lower(pc.utf8_trim_whitespace(cells)), _TRUTHS)


def profile_each(
    batch: Batch, separator: str, earlier: Mapping[str, Profile]
) -> dict[str, Profile]:
    """`separator` is that of a file whose cells are all text, and otherwise empty.

    Columns of numbers that were alike in `earlier` rows are tried as one, for being alike again.
    """
    alike: dict[object, tuple[Profile, list[str]]] = {}
    for name in earlier.keys() & batch.keys() if len(batch) >= JOINED_COLUMNS else ():
        if (was := earlier[name]).lengths == {None} and not was.units:
            key = (batch[name].type, *map(frozenset, (*was.types.values(), was.marks)))
            alike.setdefault(key, (was, []))[1].append(name)
    found = {}
    for was, names in (group for group in alike.values() if len(group[1]) >= JOINED_COLUMNS):
        joined = pa.concat_arrays([batch[name] for name in names])
        now = _profile(joined, separator)
        is_plain = not now.no_number and now.filled == len(joined) - joined.null_count
        fits = all(was.types[mark] <= now.types[mark] for mark in was.types)
        for name in names if is_plain and fits and now.marks <= was.marks else ():
            filled = length_of(batch) - batch[name].null_count
            found[name] = replace(now, types=was.types, filled=filled)
    return {name: found.get(name) or _profile(cells, separator) for name, cells in batch.items()}


def _profile(column: pa.Array, separator: str) -> Profile:
    found = Profile(units={_unit(column.type)} - {""})
    column = simplified(column)
    if is_list(column.type):
        found.lengths = {*pc.min_max(pc.list_value_length(column)).as_py().values()} - {None}
        column = column.flatten()
    elif column.null_count < len(column):
        found.lengths = {None}
    found.filled = len(column) - column.null_count
    if not found.filled:
        return found
    if separator or pa.types.is_decimal(column.type):
        # Where commas separate cells, `1,5` is as likely a list as a number.
        _profile_text(column.cast(pa.string()), separator not in ("", ","), found)
        return found
    if pa.types.is_integer(column.type):
        types = numbers.types_for_integers(column.drop_null().to_numpy())
    elif pa.types.is_floating(column.type):
        types = numbers.types_for_floats(column.drop_null().to_numpy())
    else:
        types = {BOOL} if column.type == pa.bool_() else set()
    found.types = dict.fromkeys(found.types, types | {STRING})
    return found


def _unit(kind: pa.DataType) -> str:
    if not pa.types.is_temporal(kind):
        return ""
    unit = _UNITS[getattr(kind, "unit", "ms")] if kind != pa.date32() else "days"
    is_moment = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    return unit + (" since 1970" if is_moment else " since midnight" * pa.types.is_time(kind))


def _profile_text(cells: pa.Array, may_have_commas: bool, found: Profile) -> None:
    found.marks = {m for m in (POINT, COMMA) if numbers.has(cells, m)} if may_have_commas else set()
    found.types = {POINT: {STRING}, COMMA: {STRING}}
    are_numbers = False
    for mark in (POINT, COMMA) if found.marks else (POINT,):
        if read := numbers.read(cells, mark):
            are_numbers = True
            found.types[mark] |= numbers.types_for_text(*read)
            found.filled = int((~np.isnan(read[1].to_numpy(zero_copy_only=False))).sum())
    if not are_numbers:
        trimmed = numbers.filled(cells)
        found.filled = len(trimmed) - trimmed.null_count
        if truths(trimmed).null_count == trimmed.null_count:
            found.types[POINT].add(BOOL)
        found.words = pc.match_substring_regex(trimmed, _LIKE_A_NUMBER).false_count
        mark = COMMA if COMMA in found.marks else POINT
        if (row := pc.index(numbers.are_numbers(trimmed, mark), False).as_py()) >= 0:
            found.no_number = row, trimmed[row].as_py()
    elif not found.filled:
        found.types[POINT].add(BOOL)
    if may_have_commas and not found.marks:
        found.types[COMMA] = found.types[POINT]


def choose(
    table: TableFile, profiles: Mapping[str, Profile], rows: int, remarks: Remarks
) -> dict[str, ColumnType]:
    fitting = {
        name: [mark for mark in (POINT, COMMA) if found.best(mark) != STRING]
        for name, found in profiles.items()
    }
    shown = {
        marks[0] for name, marks in fitting.items() if len(marks) == 1 and profiles[name].marks
    }
    chosen = {}
    for name, found in profiles.items():
        mark = (fitting[name] or [POINT])[0]
        if len(fitting[name]) == 2 and found.marks:
            mark = _mark_in_doubt(table, name, found, shown)
        holds = found.best(mark)
        chosen[name] = ColumnType(holds, mark, _feature(table, name, found, holds, rows))
        if holds == STRING and found.no_number and 2 * found.words < found.filled:
            row, cell = found.no_number
            remarks.notes.append(
                f"{name} looks like numbers, but stays text, since row {row + 1:,} has "
                f"{one_line(cell, 40)!r}"
            )
    return chosen


def _mark_in_doubt(table: TableFile, name: str, found: Profile, shown: set[str]) -> str:
    """For a column whose numbers are all like 1.234. Other columns may have `shown` the mark."""
    if len(shown) == 1:
        return next(iter(shown))
    if table.separator != ";" and COMMA not in found.marks:
        return POINT
    example = f"1{min(found.marks)}234"
    raise BadRequest(
        f"in {table.path}, {name} has numbers like {example}, which can be read as a fraction or "
        "as thousands. Save them without marks between thousands, or with a fourth decimal place."
    )


def _feature(table: TableFile, name: str, found: Profile, holds: str, rows: int) -> Feature:
    if None in found.lengths and len(found.lengths) > 1:
        raise BadRequest(f"in {table.path}, {name} has both lists and single values. Use one kind.")
    if len(found.units) > 1:
        units = " and in ".join(sorted(found.units))
        raise BadRequest(f"the parts of {table.path} hold {name} in {units}. Use one unit.")
    shape: tuple[int | None, ...] = ()
    if found.lengths - {None}:
        length = max(n or 0 for n in found.lengths)
        shape = (length if length and found.filled == length * rows else None,)
    dtype = INT64 if holds == BOOL else holds
    return Feature(
        name,
        dtype,
        shape,
        "bytes" if dtype == FLOAT64 else "none",  # an Example has no such type
        is_optional=dtype == INT64 and not shape and found.filled < rows,
        description="".join(found.units),
    )
