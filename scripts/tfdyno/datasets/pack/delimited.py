"""Reads CSV and TSV files as people save them. Every cell stays text."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfdyno.datasets.pack.class_names import caseless, tidy
from tfdyno.datasets.pack.request import Remarks
from tfdyno.util.errors import BadRequest, one_line
from tfdyno.util.text import counted

BLOCK_SIZE = 1_500_000  # larger is faster, but Arrow reads 32 of them ahead
_SEPARATORS = "\t;|,"  # by preference, since the last also occurs inside cells
_ROWS_SEEN = 100
_YEARS = range(1900, 2100)
_SCANNED = 1 << 16  # characters at a time
_LONGEST_CELL = 64 << 20
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?)(e[-+]?\d+)?", re.IGNORECASE)
_NO_ROW = re.compile(r"[\s;|,\x1a]*(```\w*)?\s*")  # blank, or the fence around a pasted table
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

_Row = tuple[int, list[str]]  # the number of its last line, and its cells


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    has_quotes: bool  # False where they are ordinary characters
    lines_above: int  # with the header's
    header: list[str]
    unnamed: list[str]  # the columns that we named
    has_row_numbers: bool  # in its first column
    block_size: int

    def batches(self) -> Iterator[dict[str, pa.Array]]:
        """The columns of some thousand rows at a time, without empty rows."""
        places = [str(place) for place in range(len(self.header))]
        uneven: list[pyarrow.csv.InvalidRow] = []

        def judge(row: pyarrow.csv.InvalidRow) -> str:
            if _NO_ROW.fullmatch(row.text):
                return "skip"
            uneven.append(row)
            return "error"

        last: list[str | None] = []
        try:
            with pyarrow.csv.open_csv(
                open_stream(self.path),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=self.block_size,
                    skip_rows=self.lines_above,
                    column_names=places,
                    encoding=self.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.has_quotes and '"',
                    newlines_in_values=True,
                    invalid_row_handler=judge,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(places, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ) as reader:
                for batch in filter(len, map(_without_empty_rows, reader)):
                    last = [column[-1].as_py() for column in batch.columns]
                    columns = list(zip(self.header, batch.columns, strict=True))
                    yield dict(columns[self.has_row_numbers :])
        except pa.ArrowInvalid as error:
            for row in uneven:
                raise BadRequest(
                    f"{self.path} has {counted(row.expected_columns, 'column')}, but a row with "
                    f"{row.actual_columns}: {one_line(row.text, 60)!r}. Give every row the "
                    f"same columns, and put quotes around a cell that holds {self.separator!r}."
                ) from None
            if "straddl" in str(error):
                raise BadRequest(
                    f"{self.path} has a row of over {self.block_size:,} bytes, far longer than "
                    "its first. Save the table as Parquet or JSON Lines."
                ) from None
            if "Empty CSV" not in str(error):
                raise
        self._check_last_row([cell for cell in last if cell])

    def _check_last_row(self, cells: list[str]) -> None:
        words = [cell.strip() for cell in cells if not re.search(r"\d", cell)]
        if len(words) == 1 < len(cells) and _TOTAL.fullmatch(words[0]):
            raise BadRequest(
                f"{self.path} ends in a row of totals ({words[0]!r}). Remove that row."
            )


def open_stream(path: Path) -> pa.NativeFile:
    compression = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    return pa.input_stream(pa.OSFile(os.fsencode(path)), compression)


def refuse_repeated_names(path: Path, names: Sequence[str]) -> None:
    for name in (name for name, times in Counter(names).items() if times > 1):
        raise BadRequest(f"{path} has more than one column called {name}. Rename the others.")


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_empty = pa.scalar(True)
    for column in batch.columns:
        is_empty = pc.and_(is_empty, pc.utf8_is_space(column).fill_null(True))
        if not is_empty.true_count:
            return batch
    return batch.filter(pc.invert(is_empty))


def recognise(
    path: Path, start: str, encoding: str, wanted: Sequence[str], remarks: Remarks
) -> DelimitedFile:
    """Finds the separator and the header in the file's `start`. `wanted` are columns' names."""
    csv.field_size_limit(_LONGEST_CELL)
    tries = {separator: _first_rows(start, separator) for separator in _SEPARATORS}
    separator = max(tries, key=lambda separator: _evenness(tries[separator]))
    if not _evenness(tries[separator]):
        separator = "\t" if ".tsv" in path.name.lower() else ","
    stray = _stray_quote(path, encoding, separator)
    if stray and separator != "\t":
        raise BadRequest(
            f"{path} has a quote that is never closed, or text after a closing one, in or after "
            f'line {stray:,}. Put such a cell in quotes, and write each quote in it as "".'
        )
    if stray:  # tab-separated text is often written without any quoting
        remarks.notes.append(f"line {stray:,} has a stray quote, so all quotes are read as text")
    if not (rows := _first_rows(start, separator, not stray)):
        raise BadRequest(f"{path} is empty. Save the table again.")
    at = _header_among(rows, set(map(caseless, wanted)))
    line, names = rows[at]
    if not wanted and _has_values(names):  # a header without the wanted names is refused later
        raise BadRequest(
            f"{path} has no header, since line {line} holds numbers. "
            "Add a first row with the columns' names."
        )
    above = [repr(one_line(" ".join(cells), 40)) for _, cells in rows[:at]]
    remarks.note_some(f"the header is in line {line}, so these rows are passed over", above)
    header = [tidy(name) if name else f"column_{n + 1}" for n, name in enumerate(names)]
    refuse_repeated_names(path, header)
    unnamed = [ours for ours, own in zip(header, names, strict=True) if not own]
    block_size = max(BLOCK_SIZE, 16 * max(map(len, start.splitlines())))
    firsts = [cells[0] for _, cells in rows[at + 1 : -1] or rows[at + 1 :]]  # the last may be cut
    counts_up = any(firsts == [str(n + row) for row in range(len(firsts))] for n in (0, 1))
    has_row_numbers = counts_up and not names[0]  # as pandas and R write them
    return DelimitedFile(
        path, encoding, separator, not stray, line, header, unnamed, has_row_numbers, block_size
    )


def _stray_quote(path: Path, encoding: str, separator: str) -> int | None:
    """The line of the first row with broken quoting, at which Arrow would silently join rows."""
    numbers: list[int] = []

    def lines_with_quotes(file: TextIO) -> Iterator[str]:
        first = 1
        while text := file.read(_SCANNED) + file.readline():
            for number, line in enumerate(text.split("\n"), first) if '"' in text else ():
                if '"' in line:
                    numbers.append(number)
                    yield line.lstrip("\ufeff")
            first += text.count("\n")

    with io.TextIOWrapper(open_stream(path), encoding) as file:
        try:
            for _ in csv.reader(lines_with_quotes(file), delimiter=separator, strict=True):
                numbers.clear()
        except csv.Error:
            return numbers[0]
    return None


def _first_rows(text: str, separator: str, has_quotes: bool = True) -> list[_Row]:
    file = io.StringIO(text, newline="")
    reader = csv.reader(file, delimiter=separator, quotechar='"' if has_quotes else None)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return list(islice((row for row in rows if not _NO_ROW.fullmatch("".join(row[1]))), _ROWS_SEEN))


def _usual_width(rows: Sequence[_Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and in how many rows."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _evenness(rows: Sequence[_Row]) -> float:
    """The share of rows with the usual width, or 0 if most rows at the end have one cell."""
    later = rows[len(rows) // 2 :]
    is_divided = 2 * sum(len(cells) > 1 for _, cells in later) > len(later)
    return _usual_width(rows)[1] / len(rows) if is_divided else 0


def _header_among(rows: Sequence[_Row], wanted: set[str]) -> int:
    """The first row with the wanted names, or else the first that is about as full as the rest."""
    for at, (_, cells) in enumerate(rows if wanted else ()):
        if len(cells) > 1 and wanted <= set(map(caseless, cells)):
            return at
    width = _usual_width(rows)[0] if _evenness(rows) else 1
    used = {at for _, cells in rows if len(cells) == width for at in range(width) if cells[at]}
    used -= {0} if len(used) > 1 else set()  # row numbers have no name
    for at, (_, cells) in enumerate(rows):
        named = sum(bool(cells[place]) for place in used if place < len(cells))
        if 3 * named > 2 * len(used):
            follows_header = at > 0 and len(rows[at - 1][1]) == width  # which has gaps
            return at - (follows_header and _has_values(cells))
    return 0


def _has_values(cells: list[str]) -> bool:
    """Columns may be called 0, 1, 2 or 2020. Other numbers are an example's values."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if not all(number.isdecimal() and len(number) < 9 for number in numbers):
        return True
    values = list(map(int, numbers))
    is_ordered = values in (sorted(set(values)), sorted(set(values), reverse=True))
    return not is_ordered or (len(values) == 1 and values[0] not in _YEARS)
