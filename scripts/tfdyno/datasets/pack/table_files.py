"""Opens a CSV, TSV, Parquet or JSON Lines file as batches of columns."""

import io
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from tfdyno.datasets.pack import delimited
from tfdyno.datasets.pack.delimited import BLOCK_SIZE, open_stream
from tfdyno.datasets.pack.request import Remarks
from tfdyno.datasets.text_encoding import decoded
from tfdyno.util.errors import BadRequest, TfdynoError, one_line

Batch = dict[str, pa.Array]

_CELLS_AT_ONCE, _FEWEST_ROWS = 150_000, 512
_ROWS_PROBED = 64
_NOT_ASCII = bytes(range(128, 256))
_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+")|\bNaN\b')
_JSON_ENDINGS = {".jsonl", ".ndjson", ".json"}


@dataclass(frozen=True)
class TableFile:
    path: Path
    read: Callable[[], Iterator[Batch]]
    separator: str = ""  # only where every cell is text, whose type is left to us
    unnamed: Sequence[str] = ()  # the columns that we named

    def batches(self) -> Generator[Batch, None, None]:
        """Small enough that their records fit in memory, which are far larger than `0,1,0`."""
        try:
            for batch in self.read():
                rows = length_of(batch)
                parts = max(1, min(rows * len(batch) // _CELLS_AT_ONCE, rows // _FEWEST_ROWS))
                for first, stop in pairwise(rows * part // parts for part in range(parts + 1)):
                    yield {name: cells[first:stop] for name, cells in batch.items()}
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise _unreadable(self.path, error) from None


def length_of(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def _unreadable(path: Path, error: Exception) -> TfdynoError:
    if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
        return BadRequest(f"{path} is not in one encoding throughout. Save it as UTF-8.")
    if isinstance(error, PermissionError):
        return BadRequest(f"cannot read {path}: Permission denied")
    return TfdynoError(f"{path} is damaged or cut short ({one_line(error)}). Save it again.")


def open_table(path: Path, wanted: Sequence[str], remarks: Remarks) -> TableFile:
    """`wanted` are the columns that the user named, which help to find a header."""
    if path.is_dir():
        parts = sorted(part for part in path.iterdir() if not part.name.startswith((".", "_")))
        for folder in filter(Path.is_dir, parts):
            raise BadRequest(f"{path} has partitions, such as {folder.name}. Save it without.")
        return TableFile(path, partial(_parquet, parts))
    try:
        return _open_file(path, wanted, remarks)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _unreadable(path, error) from None


def _open_file(path: Path, wanted: Sequence[str], remarks: Remarks) -> TableFile:
    with open_stream(path) as stream:
        start = sample = stream.read(BLOCK_SIZE)
        if start.startswith(b"PAR1"):
            return TableFile(path, partial(_parquet, [path]))
        # Only what is not ASCII tells an encoding.
        while (
            _whole(sample).isascii() and b"\0" not in sample and (later := stream.read(BLOCK_SIZE))
        ):
            sample = sample[len(_whole(sample)) :] + later
    match = decoded(_whole(sample))
    text = start.decode(match.encoding, "ignore").lstrip("\ufeff") if match else ""
    if match is None or re.match(r"PK\x03\x04|[^\n]*\x00.*\x00", text):
        raise BadRequest(
            f"{path} is not a table that pack reads. Save a spreadsheet as CSV in UTF-8, "
            "unpack an archive, or give a folder of images, or a Parquet or JSON Lines file."
        )
    if not match.encoding.startswith("utf"):
        remarks.notes.append(f"{path.name} is not UTF-8, and is read as {match.encoding}")
    if {ending.lower() for ending in path.suffixes[-2:]} & _JSON_ENDINGS or text.startswith('{"'):
        return TableFile(path, partial(_json_lines, path, match.encoding))
    file = delimited.recognise(path, text, match.encoding, wanted, remarks)
    return TableFile(path, file.batches, file.separator, file.unnamed)


def _whole(sample: bytes) -> bytes:
    """Without a character that the end of the block may have cut in two."""
    return sample.rstrip(_NOT_ASCII) if len(sample) >= BLOCK_SIZE else sample


def _parquet(paths: Sequence[Path]) -> Iterator[Batch]:
    for path in paths:
        # With these options, a large row group is not read at once.
        source = pa.OSFile(os.fsencode(path))
        with pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16) as file:
            for group in range(file.num_row_groups):
                read = partial(file.iter_batches, row_groups=[group], use_threads=False)
                if start := next(read(_ROWS_PROBED), None):
                    # The stored size says little where values repeat.
                    about = file.metadata.row_group(group)
                    row_size = max(
                        about.total_byte_size / about.num_rows, start.nbytes / len(start)
                    )
                    for batch in read(max(1, int(2 * BLOCK_SIZE / (row_size + 1)))):
                        yield _columns(path, pa.table(batch))


def _json_lines(path: Path, encoding: str) -> Iterator[Batch]:
    """Each piece is typed by itself, since a key may first appear, or change its type, late."""
    with io.TextIOWrapper(open_stream(path), encoding) as file:
        first_line = 1
        while text := file.read(BLOCK_SIZE) + file.readline(256 * BLOCK_SIZE):
            if (content := text.lstrip("\ufeff").encode()).strip():
                if b"NaN" in content:  # which is not JSON, but Python writes it
                    content = _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", content)
                batch = _columns(path, _parse_json(path, content, first_line))
                _refuse_rounded(path, batch, content)
                yield from [batch] if batch else []
            first_line += text.count("\n")


def _parse_json(path: Path, content: bytes, first_line: int) -> pa.Table:
    def parse(schema: pa.Schema | None) -> pa.Table:
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1)
        return pyarrow.json.read_json(
            pa.BufferReader(content), options, pyarrow.json.ParseOptions(schema)
        )

    try:
        table = parse(None)
        as_text = pa.schema(_without_dates(pa.struct(table.schema)))
        return table if as_text == table.schema else parse(as_text)
    except pa.ArrowInvalid as error:
        cause, _, row = one_line(error).removeprefix("JSON parse error: ").partition(" in row ")
        place = (
            f" at about line {first_line + int(row):,}"
            if row.isdecimal()
            else f" from line {first_line:,} on"
        )
        raise BadRequest(
            f"{path} is not JSON Lines{place} ({cause}). Write one object on each line, "
            "with the same type of value for a key throughout."
        ) from None


def _without_dates(kind: pa.DataType) -> pa.DataType:
    """Arrow takes some text for dates, and would change how it is written."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_dates(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_dates(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _refuse_rounded(path: Path, batch: Batch, content: bytes) -> None:
    """Arrow reads a whole number as a float if it exceeds int64, or if floats stand beside it."""
    for name, column in batch.items():
        values = column.flatten() if pa.types.is_list(column.type) else column
        sizes = (
            np.abs(values.drop_null().to_numpy()) if values.type == pa.float64() else np.zeros(0)
        )
        if len(large := sizes[sizes >= 2**53]):
            for digits in re.findall(rb"[:,\[]\s*-?(\d{16,300})\s*(?=[,\]}])", content):
                if int(digits) != float(digits) and float(digits) in large:
                    raise BadRequest(
                        f"in {path}, {name} has the number {digits.decode()}, which would be "
                        "rounded. Put that key's values in quotes."
                    )


def _columns(path: Path, table: pa.Table) -> Batch:
    """Gives the members of a struct columns of their own, such as `user.age`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    names = table.column_names
    delimited.refuse_repeated_names(path, names)
    return {name: cells.combine_chunks() for name, cells in zip(names, table.columns, strict=True)}
