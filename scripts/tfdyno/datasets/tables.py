"""CSV files with a label and a square grey image in each row."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfdyno.datasets import label_column
from tfdyno.datasets.arrays import MOST_CLASSES, as_images, from_files, outside
from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.datasets.source_names import find_tables
from tfdyno.datasets.text_encoding import decoded
from tfdyno.util.errors import BadRequest, TfdynoError, one_line

_SEPARATORS = "\t;|, "  # by preference, since the last two also occur inside cells
_LABEL = re.compile(r"labels?|class|target|digit|y", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_DIGITS = re.compile(r"\d{1,9}")
_FEWEST_CELLS = 5  # a label, and four pixels
_MOST_LINES_ABOVE = 100
_ROWS_AT_ONCE = 4096
_FEW_ROWS = 10  # which may well be one of each class


@dataclass(frozen=True)
class _Layout:
    """Where a CSV file keeps its labels and pixels."""

    separator: str
    first_line: int  # of the numbers, from 0
    width: int  # with any empty columns
    columns: list[int]  # those that hold the label and the pixels
    label: int | None  # its place among them, if the header or the user tells
    last: int  # the last column that may hold anything
    is_label_named: bool


class _Table(NamedTuple):
    path: Path
    layout: _Layout
    lines: np.ndarray  # the number of each row's line
    values: np.ndarray


def load(
    path: Path, seed: int, name: str | None = None, label: str | None = None
) -> LabelledImages:
    found = find_tables(path, name)
    tables = {split: _read(file, label) for split, (file,) in found.splits.items()}
    # Together, since a small test file may not show what the training file does.
    unnamed = [table for table in tables.values() if table.layout.label is None]
    ends = [table.values[:, [0, 1, -2, -1]] for table in unnamed]
    origin = " and ".join(str(table.path) for table in unnamed)
    column = label_column.find(np.concatenate(ends), origin) if ends else 0
    splits = {split: _as_split(table, column) for split, table in tables.items()}
    return from_files("csv", splits, seed, found.notes)


def _read(path: Path, label: str | None) -> _Table:
    try:
        text = _as_utf8(path)
        layout = _layout(path, text, label)
        lines, values = map(np.concatenate, zip(*_numbers(path, text, layout), strict=True))
    except (csv.Error, pd.errors.ParserError) as error:
        raise BadRequest(
            f"{path} is not one table ({one_line(error)}). Give every row the same columns."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TfdynoError(f"{path} is a damaged gzip file ({error}). Fetch it again.") from None
    table = _Table(path, layout, lines, values)
    for at in (0, -1) if layout.label is None else ():
        # A photo's pixel may differ in every row of a short table too, but not in rising order.
        if len(values) > 256 or (np.diff(values[:, at]) > 0).all():
            _refuse_row_numbers(table, at)
    return table


def _refuse_row_numbers(table: _Table, at: int) -> None:
    if len(np.unique(table.values[:, at])) == len(table.values) > _FEW_ROWS:
        raise BadRequest(
            f"in {table.path}, column {table.layout.columns[at] + 1} differs in every row, as row "
            "numbers do. If it holds the classes, set data.label; "
            "if not, choose a file with labels."
        )


def _as_utf8(path: Path) -> bytes:
    content = path.read_bytes()
    content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    return str(decoded(content) or "").encode()


def _as_split(table: _Table, usual_label: int) -> Split:
    label = usual_label if table.layout.label is None else table.layout.label
    if not table.layout.is_label_named:
        _refuse_row_numbers(table, label)
    pixels, path = np.delete(table.values, label, axis=1), table.path
    for row in np.flatnonzero(pixels.max(axis=1) > 255)[:1]:
        raise BadRequest(
            f"{path}, line {table.lines[row]}: the pixel {pixels[row].max()} is over 255. "
            "Store pixels from 0 to 255, and name the column of classes with data.label."
        )
    labels = table.values[:, label].astype(np.int64)
    return Split(as_images(pixels.astype(np.uint8), str(path)), labels)


def _layout(path: Path, text: bytes, label: str | None) -> _Layout:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), _MOST_LINES_ABOVE))
    # From one full row, since a title above the table would mislead the sniffer.
    row = max(lines, key=lambda line: len(_DIGITS.findall(line)), default="")
    if len(_DIGITS.findall(row)) >= _FEWEST_CELLS - 1:
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        separator = sniffer.sniff(row.replace('"', "").strip(), _SEPARATORS).delimiter
        rows = [_cells(line, separator) for line in lines]
        for at in (at for at, cells in enumerate(rows) if _is_data(cells)):
            return _layout_from(path, separator, rows[at], rows[:at], label)
    raise BadRequest(
        f"{path} has no row of numbers in its first {_MOST_LINES_ABOVE} lines. Give each image "
        "a row with its label and its pixels, separated by commas, semicolons or tabs."
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_data(cells: Sequence[str]) -> bool:
    """Whether a row is mostly numbers. A row with a typo still counts, so that it is reported."""
    filled = [cell for cell in cells if cell]
    numbers = [cell for cell in filled if _NUMBER.fullmatch(cell)]
    # pandas calls columns without a name 0, 1, 2...
    counts_up = any(numbers == [str(n + i) for i in range(len(numbers))] for n in (0, 1))
    is_header = counts_up or any(map(_LABEL.fullmatch, filled))
    return len(filled) >= _FEWEST_CELLS - 1 and 2 * len(numbers) > len(filled) and not is_header


def _layout_from(
    path: Path, separator: str, first: list[str], above: list[list[str]], wanted: str | None
) -> _Layout:
    """The layout, from the first row of numbers and the rows above it. `wanted` is data.label."""
    header = max(above, key=lambda row: sum(map(bool, row)), default=[])
    named = [at for at, cell in enumerate(header) if cell]
    columns = [at for at, cell in enumerate(first) if cell]
    # A column without a name numbers the rows. Only a title has far fewer names than columns.
    if len(named) >= max(len(columns) - 1, _FEWEST_CELLS - 1):
        columns = named if _is_square(len(named) - 1) or named[0] else columns
    else:
        named = []
    width, names = max(len(first), len(header)), {at: header[at] for at in named}
    label = _chosen_label(path, wanted, names, columns) if wanted else _named_label(path, names)
    if by_name := _by_name(names, label):
        return _Layout(separator, len(above), width, by_name, 0, named[-1], label is not None)
    if not _is_square(len(columns) - 1):
        is_unlabelled = _is_square(len(columns)) and label is None
        raise BadRequest(
            f"{path}, line {len(above) + 1}: {len(columns)} values are not a label and a square "
            "image. "
            + (
                "If this file has no labels, set data.path to the labelled file alone."
                if is_unlabelled
                else "Remove other columns, and fill empty cells."
            )
        )
    place = columns.index(label) if label is not None and label in columns else None
    return _Layout(separator, len(above), width, columns, place, columns[-1], place is not None)


def _chosen_label(path: Path, wanted: str, names: dict[int, str], columns: list[int]) -> int:
    """The column that data.label names: by header, as `first` or `last`, or by number from 1."""
    choices = {str(at + 1): at for at in columns} | {"first": columns[0], "last": columns[-1]}
    choices |= {name.casefold(): at for at, name in names.items()}
    if (column := choices.get(wanted.strip().casefold())) is None:
        raise BadRequest(
            f"data.label is {wanted}, but {path} has no such column. "
            "Give a name from its header, `first`, `last`, or a column's number from 1."
        )
    return column


def _named_label(path: Path, names: dict[int, str]) -> int | None:
    labels = [at for at, name in names.items() if _LABEL.fullmatch(name)]
    if labels[1:]:
        either = " or ".join(names[at] for at in labels)
        raise BadRequest(f"in {path}, the labels could be {either}. Choose one with data.label.")
    return next(iter(labels), None)


def _by_name(names: dict[int, str], label: int | None) -> list[int]:
    """The label's column, then the pixels' in the order of names such as `pixel7` or `3x5`.

    Empty unless the names identify them. The file's own order may be alphabetical, with 10 before
    2.
    """
    alike: dict[str, dict[tuple[int, ...], int]] = {}
    for at, name in names.items():
        if at != label:
            numbers = tuple(map(int, _DIGITS.findall(name)))
            alike.setdefault(_DIGITS.sub("0", name.casefold()), {})[numbers] = at
    pixels = max(alike.values(), key=len, default={})
    labels = list(names.keys() - pixels.values()) if label is None else [label]
    if len(labels) != 1 or not _is_square(len(pixels)):
        return []
    names_x_first = list(pixels) == sorted(pixels, key=lambda numbers: numbers[::-1])
    return [
        *labels,
        *(pixels[numbers] for numbers in (pixels if names_x_first else sorted(pixels))),
    ]


def _is_square(count: int) -> bool:
    return count > 1 and math.isqrt(count) ** 2 == count


def _numbers(path: Path, text: bytes, layout: _Layout) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the line numbers and the checked values of some thousand rows at a time."""
    # One column more, or pandas would take a longer row's first cell for its index.
    spare = list(range(layout.last + 1, layout.width + 1))
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    for _ in range(layout.first_line):  # not by pandas, which would pair a title's lone quote
        file.readline()
    for rows in pd.read_csv(
        file,
        sep=layout.separator,
        decimal="," if layout.separator == ";" else ".",
        names=range(layout.width + 1),
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values="",
        low_memory=False,
        chunksize=_ROWS_AT_ONCE,
    ):
        rows = rows.dropna(how="all")
        lines, cells = rows.index.to_numpy() + layout.first_line + 1, rows[layout.columns]
        values = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        for row, column in np.argwhere(outside(values, MOST_CLASSES))[:1]:
            cell = cells.iat[row, column]
            found = "is empty" if pd.isna(cell) else f"holds {one_line(cell, 40)!r}"
            raise BadRequest(
                f"{path}, line {lines[row]}: column {layout.columns[column] + 1} {found}. Use "
                "whole numbers, from 0 to 255 for pixels, and remove rows that are not images."
            )
        for row in np.flatnonzero(rows[spare].notna().any(axis=1))[:1]:
            raise BadRequest(f"{path}, line {lines[row]}: it has a value too many. Remove that.")
        yield lines, values.astype(np.int32)
