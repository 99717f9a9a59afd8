"""The CSV files, and the table of a whole history."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tfdyno.results import history, lineage, table
from tfdyno.results.cache import Cache
from tfdyno.results.runs import Run
from tfdyno.studies import OUTSIDE_FOLDERS
from tfdyno.studies.presentation import analyse
from tfdyno.util.files import write_text
from tfdyno.util.garbage import without_collecting
from tfdyno.util.text import escaped

_FORMULA_STARTS = ("=", "+", "-", "@")
# A result that is still valid is carried over into each later run's file, but has one row.
_KEY = [table.columns_with(()).index(name) for name in ("run", "target", "case")]
_Values = list[str | float | bool | None]


class _Part(NamedTuple):
    """One run's rows of a history."""

    name: str
    follows: str
    columns: list[str]
    rows: list[_Values]


def of_run(run: Run) -> pd.DataFrame:
    return table.of_results(table.rows_of(run, analyse(run)))


def _values(run: Run) -> _Part:
    rows = table.rows_of(run, analyse(run))
    columns = table.columns_with(name for row in rows for name in row)
    return _Part(run.name, run.follows, columns, [list(map(row.get, columns)) for row in rows])


def _cells(run: Run) -> _Part:
    part = _values(run)
    return part._replace(rows=[list(map(_cell, row)) for row in part.rows])


def of_history(files: Iterable[Path], unreadable: list[str]) -> pd.DataFrame:
    """The rows of all run files, oldest first. Adds to `unreadable` why a file was left out."""
    columns, rows = _joined(_values(run) for _, run in history.readable(files, unreadable))
    return table.of_results(dict(zip(columns, row, strict=True)) for row in rows)


def write_history_csv(files: Iterable[Path], path: Path, cache_in: Path) -> None:
    """What `write_csv` would make of `of_history`. The report names any file that is left out."""
    with without_collecting():
        parts = Cache("cells", _Part, _cells, OUTSIDE_FOLDERS).values(files, [], cache_in)
        _write(*_joined(part for _, part in parts), path)


def _joined(parts: Iterable[_Part]) -> tuple[list[str], Iterable[_Values]]:
    by_name: dict[str, _Part] = {}
    for part in parts:
        by_name.setdefault(part.name, part)
    order = lineage.oldest_first({name: part.follows for name, part in by_name.items()})
    columns = table.columns_with(column for name in order for column in by_name[name].columns)
    rows: dict[tuple[object, ...], _Values] = {}
    for part in map(by_name.__getitem__, order):
        for row in part.rows:
            if part.columns != columns:
                row = list(map(dict(zip(part.columns, row, strict=True)).get, columns))
            rows.setdefault(tuple(row[at] for at in _KEY), row)
    return columns, rows.values()


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    values = zip(*(rows[column].tolist() for column in rows.columns), strict=True)
    _write(list(rows.columns), (map(_cell, row) for row in values), path)


def _write(columns: Sequence[str], rows: Iterable[Iterable[object]], path: Path) -> None:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(rows)
    write_text(path, text.getvalue())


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
