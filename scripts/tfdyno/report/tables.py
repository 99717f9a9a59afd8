"""The CSV files, and the table of a whole history."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import pandas as pd

from tfdyno.results import history, lineage, table
from tfdyno.results.archive import RATES
from tfdyno.results.cache import Cache
from tfdyno.results.runs import Run
from tfdyno.studies import OUTSIDE_FOLDERS
from tfdyno.studies.presentation import analyse
from tfdyno.util.files import write_text
from tfdyno.util.garbage import without_collecting
from tfdyno.util.text import escaped

_FORMULA_STARTS = ("=", "+", "-", "@")
# A result that is still valid is carried over into each later run's file, but has one row.
_KEY = itemgetter("run", "target", "case")
_Row = TypeVar("_Row")


class _Part(NamedTuple, Generic[_Row]):
    """One run's rows of a history, each with its key."""

    name: str
    follows: str
    columns: list[str]
    rows: list[tuple[tuple[str, str, str], _Row]]


def of_run(run: Run) -> pd.DataFrame:
    return table.of_results(table.rows_of(run, analyse(run)))


def _values(run: Run) -> _Part[table.Row]:
    rows = table.rows_of(run, analyse(run))
    columns = table.columns_with(chain.from_iterable(rows))
    return _Part(run.name, run.follows, columns, list(zip(map(_KEY, rows), rows, strict=True)))


def _lines(run: Run) -> _Part[str]:
    name, follows, columns, rows = _values(run)
    lines = [(key, _line(map(_cell, map(row.get, columns)))) for key, row in rows]
    return _Part(name, follows, columns, lines)


def of_history(files: Iterable[Path], unreadable: list[str]) -> pd.DataFrame:
    """The rows of all run files, oldest first. Adds to `unreadable` why a file was left out."""
    with without_collecting():
        rows = _joined(_values(run) for _, run in history.readable(files, unreadable))
        return table.of_results(row for _, own in rows for row in own)


def write_history_csv(files: Iterable[Path], path: Path, cache_in: Path) -> None:
    """What `write_csv` would make of `of_history`. The report names any file that is left out."""
    cache = Cache("lines", _Part[str], _lines, OUTSIDE_FOLDERS)
    with without_collecting():
        parts = list(_joined(part for _, part in cache.values(files, [], cache_in, also=RATES)))
    columns = table.columns_with(column for own, _ in parts for column in own)
    _write(columns, (line for own, lines in parts for line in _widened(lines, own, columns)), path)


def _joined(parts: Iterable[_Part[_Row]]) -> Iterator[tuple[list[str], list[_Row]]]:
    """Each run's columns, and those of its rows that no earlier run has."""
    by_name: dict[str, _Part[_Row]] = {}
    for part in parts:
        by_name.setdefault(part.name, part)
    seen: set[tuple[str, str, str]] = set()
    for name in lineage.oldest_first({name: part.follows for name, part in by_name.items()}):
        yield by_name[name].columns, [row for key, row in by_name[name].rows if key not in seen]
        seen.update(key for key, _ in by_name[name].rows)


def _widened(lines: list[str], own: list[str], columns: list[str]) -> Iterable[str]:
    """Lines that have the columns `own`, with all of `columns`."""
    if own == columns[: len(own)]:  # nearly always, and much faster
        return (line + "," * (len(columns) - len(own)) for line in lines)
    csv.field_size_limit(sys.maxsize)
    return (_line(map(row.get, columns)) for row in csv.DictReader(lines, own))


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    values = zip(*(rows[column].tolist() for column in rows.columns), strict=True)
    _write(list(rows.columns), (_line(map(_cell, row)) for row in values), path)


def _line(cells: Iterable[object]) -> str:
    csv.writer(text := io.StringIO()).writerow(cells)
    return text.getvalue().removesuffix(csv.excel.lineterminator)


def _write(columns: Sequence[str], lines: Iterable[str], path: Path) -> None:
    write_text(path, csv.excel.lineterminator.join([_line(columns), *lines, ""]))


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or pd.isna(value):
        return ""
    return f"{value:.0f}" if value >= 1e6 else f"{value:.6g}"


@lru_cache(maxsize=4096)
def _text(value: str) -> str:
    text = escaped(value, keep="\n")  # which a quoted cell can hold
    is_formula = text.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text  # or a spreadsheet would run it
