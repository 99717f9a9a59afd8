"""Checks whole files, and whole shard sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfdyno.records.damage import DamagedFile
from tfdyno.records.inputs import missing_members
from tfdyno.records.reader import Progress, compression_of, read_blocks


@dataclass(frozen=True)
class Verdict:
    path: str
    ok: bool
    compression: str | None
    records: int  # the intact ones, before any fault
    error: str | None


def verify(
    files: Sequence[Path], max_record_size: int, progress: Progress | None = None
) -> Iterator[Verdict]:
    for path in files:
        try:
            records = sum(map(len, read_blocks(path, max_record_size, progress=progress)))
        except DamagedFile as damage:
            yield Verdict(str(path), False, compression_of(path), damage.record, damage.fault)
        else:
            yield Verdict(str(path), True, compression_of(path), records, None)
    for path in missing_members(files):
        yield Verdict(str(path), False, None, 0, "this member of the shard set is missing")
