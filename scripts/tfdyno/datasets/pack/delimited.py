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

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfdyno.datasets.pack.class_names import tidy
from tfdyno.datasets.pack.request import Remarks
from tfdyno.util.errors import BadRequest, one_line
from tfdyno.util.text import counted

BLOCK_SIZE = 1 << 20
_SEPARATORS = "\t;|,"  # by preference, since the last also occurs inside cells
_ROWS_SEEN = 100
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?)(e[-+]?\d+)?", re.IGNORECASE)
_NO_ROW = re.compile(r"[\s;|,\x1a]*(```\w*)?\s*")  # blank, or the fence around a pasted table
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

_Row = tuple[int, list[str]]  # the number of its last line, and its cells


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    lines_above: int  # with the header's
    header: list[str]
    unnamed: list[str]  # the columns that we named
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
                    delimiter=self.separator, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(places, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ) as reader:
                for batch in filter(len, map(_without_empty_rows, reader)):
                    last = [column[-1].as_py() for column in batch.columns]
                    yield dict(zip(self.header, batch.columns, strict=True))
        except pa.ArrowInvalid as error:
            for row in uneven:
                raise BadRequest(
                    f"{self.path} has {counted(row.expected_columns, 'column')}, but a row with "
                    f"{row.actual_columns}: {one_line(row.text, 60)!r}. Give every row the "
                    f"same columns, and put quotes around a cell that holds {self.separator!r}."
                ) from None
            if "straddl" in str(error):
                raise self._unclosed_quote() from None
            if "Empty CSV" not in str(error):
                raise
        self._check_last_row([cell for cell in last if cell])

    def _check_last_row(self, cells: list[str]) -> None:
        if cells and cells[-1].endswith(("\n", "\r")) and self.separator in cells[-1]:
            raise self._unclosed_quote()
        words = [cell.strip() for cell in cells if not re.search(r"\d", cell)]
        if len(words) == 1 < len(cells) and _TOTAL.fullmatch(words[0]):
            raise BadRequest(
                f"{self.path} ends in a row of totals ({words[0]!r}). Remove that row."
            )

    def _unclosed_quote(self) -> BadRequest:
        return BadRequest(
            f"{self.path} has a quote that is never closed, or a row of over "
            f"{self.block_size >> 20} MB. Close the quote, or save the table as Parquet."
        )


def open_stream(path: Path) -> pa.NativeFile:
    compression = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    return pa.input_stream(pa.OSFile(os.fsencode(path)), compression)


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
    csv.field_size_limit(max(csv.field_size_limit(), len(start)))
    tries = {separator: _first_rows(start, separator) for separator in _SEPARATORS}
    separator = max(tries, key=lambda separator: _evenness(tries[separator]))
    if not _evenness(tries[separator]):
        separator = "\t" if ".tsv" in path.name.lower() else ","
    if not (rows := tries[separator]):
        raise BadRequest(f"{path} is empty. Save the table again.")
    at = _header_among(rows, {tidy(name).casefold() for name in wanted})
    line, names = rows[at]
    if not wanted:  # a header without the wanted names is refused later
        _refuse_numbers_as_header(path, line, names)
    above = [repr(one_line(" ".join(cells), 40)) for _, cells in rows[:at]]
    remarks.note_some(f"the header is in line {line}, so these rows are passed over", above)
    header = [tidy(name) if name else f"column_{n + 1}" for n, name in enumerate(names)]
    for name in (name for name, times in Counter(header).items() if times > 1):
        raise BadRequest(f"{path} has more than one column called {name}. Rename the others.")
    unnamed = [ours for ours, own in zip(header, names, strict=True) if not own]
    block_size = max(BLOCK_SIZE, 16 * max(map(len, start.splitlines())))
    return DelimitedFile(path, encoding, separator, line, header, unnamed, block_size)


def _first_rows(text: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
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
        if len(cells) > 1 and wanted <= {tidy(cell).casefold() for cell in cells}:
            return at
    width = _usual_width(rows)[0] if _evenness(rows) else 1
    used = {at for _, cells in rows if len(cells) == width for at in range(width) if cells[at]}
    used -= {0} if len(used) > 1 else set()  # row numbers have no name
    for at, (_, cells) in enumerate(rows):
        named = sum(bool(cells[place]) for place in used if place < len(cells))
        if 3 * named > 2 * len(used):
            return at
    return 0


def _refuse_numbers_as_header(path: Path, line: int, names: list[str]) -> None:
    """Columns may be called 0, 1, 2 or 2019, 2020. Other numbers are an example's values."""
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    values = [float(number.replace(",", ".")) for number in numbers]
    are_names = values in (sorted(set(values)), sorted(set(values), reverse=True))
    if not (are_names and all(map(str.isdecimal, numbers))) or len(numbers) == 1:
        raise BadRequest(
            f"{path} has no header: line {line} holds numbers, such as {numbers[0]}. "
            "Add a first row with the columns' names."
        )
