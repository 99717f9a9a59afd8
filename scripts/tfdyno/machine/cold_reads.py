"""Reads files past the page cache, without root. Only Linux can drop a file from that cache."""

from __future__ import annotations

import mmap
import os
import resource
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, groupby, islice
from pathlib import Path
from typing import NamedTuple

from tfdyno.machine import system
from tfdyno.util.errors import Skipped

MANY_READERS = 8
MOST_FILES = 4000
_PIECE = 4 << 20
_BUFFER = 256 << 10  # as TensorFlow's reader of records has
_SLICE_SECONDS = 0.1
_LATELY = 120  # seconds, within which a file that was written may not be on the disk yet
_BLOCK, _MOSTLY = 512, 0.8
# The kernel does not count what these fetch.
_REMOTE = ("nfs", "cifs", "smb", "lustre", "gpfs", "ceph", "beegfs", "weka", "fuse", "9p", "virtio")


class _Piece(NamedTuple):
    path: Path
    start: int
    size: int


class ColdFiles:
    """Up to `most_bytes` of these files. All that it drops from the cache, it reads back in."""

    def __init__(self, files: Iterable[Path], most_bytes: int) -> None:
        if sys.platform != "linux":
            raise Skipped("only Linux can drop files from its page cache without root")
        stats = {path: path.stat() for path in islice(files, MOST_FILES)}
        share = max(_PIECE, most_bytes // min(len(stats) or 1, MANY_READERS))
        self._pieces: list[_Piece] = []
        for path, stat in stats.items():
            size = min(stat.st_size, share, most_bytes)
            most_bytes -= size
            self._pieces += (
                _Piece(path, at, min(_PIECE, size - at)) for at in range(0, size, _PIECE)
            )
        if not self._pieces:
            raise Skipped("there are no files to read")
        self._next = cycle(self._pieces)
        self._storage = system.disk(self._pieces[0].path.resolve().parent)
        self.is_remote = self._storage.startswith(_REMOTE)
        _write_out([p for p in self._pieces if time.time() - stats[p.path].st_mtime < _LATELY])

    def slices(
        self, readers: int, seconds: float, direct: bool = False
    ) -> Generator[float, None, list[float]]:
        """Yields its progress between slices, and returns each one's seconds a byte."""
        length, count = min(_SLICE_SECONDS, seconds / 3), readers
        steady: list[float] = []
        buffers = [_buffer(_PIECE if direct else _BUFFER) for _ in range(readers)]
        with ThreadPoolExecutor(readers) as threads:

            def timed() -> tuple[float, int]:
                nonlocal count
                pieces = list(islice(self._next, min(count, len(self._pieces))))
                took = self._time(pieces, threads, buffers, direct)
                count = max(readers, round(len(pieces) * length / took))
                return took, sum(piece.size for piece in pieces)

            timed()  # to learn how much fits into a slice
            spent = 0.0
            while spent + length / 2 < seconds:
                yield spent / seconds
                took, size = timed()
                steady.append(took / size)
                spent += max(took, length / 2)
        yield 1
        return steady

    def _time(
        self,
        pieces: Sequence[_Piece],
        threads: ThreadPoolExecutor,
        buffers: Sequence[mmap.mmap],
        direct: bool,
    ) -> float:
        _drop(pieces)
        ends = [len(pieces) * at // len(buffers) for at in range(len(buffers) + 1)]
        shares = [pieces[start:stop] for start, stop in zip(ends, ends[1:])]
        before, started = bytes_from_disk(), time.perf_counter()
        list(threads.map(_read, shares, buffers, [direct] * len(shares)))
        took = time.perf_counter() - started
        fetched = bytes_from_disk() - before
        is_cold = fetched >= _MOSTLY * sum(piece.size for piece in pieces)
        if not (is_cold or self.is_remote):
            kind = self._storage.partition(" ")[0] or "the file system"
            raise Skipped(
                f"{kind} served the files from memory, so no disk could be timed. "
                "Choose a folder on a drive"
            )
        return took


def bytes_from_disk() -> int:
    """What this process has fetched from a drive so far, rather than from the page cache."""
    return _BLOCK * resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def _buffer(size: int) -> mmap.mmap:
    """Aligned, as direct reads need. In huge pages, each of those is few requests to the drive."""
    buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(OSError):
        buffer.madvise(mmap.MADV_HUGEPAGE)
    buffer.write(bytes(size))
    return buffer


def _by_file(pieces: Iterable[_Piece], flags: int = 0) -> Iterable[tuple[int, Iterable[_Piece]]]:
    for path, own in groupby(pieces, lambda piece: piece.path):
        descriptor = os.open(path, os.O_RDONLY | flags)
        try:
            yield descriptor, own
        finally:
            os.close(descriptor)


def _drop(pieces: Sequence[_Piece]) -> None:
    for descriptor, own in _by_file(pieces):
        for piece in own:
            os.posix_fadvise(descriptor, piece.start, _PIECE, os.POSIX_FADV_DONTNEED)


def _write_out(pieces: Sequence[_Piece]) -> None:
    """The cache keeps what is not yet written."""
    for descriptor, _ in _by_file(pieces):
        with suppress(OSError):  # some file systems refuse it for a file that is open for reading
            os.fdatasync(descriptor)


def _read(pieces: Sequence[_Piece], buffer: mmap.mmap, direct: bool) -> None:
    for descriptor, own in _by_file(pieces, os.O_DIRECT if direct else 0):
        for piece in own:
            for at in range(piece.start, piece.start + piece.size, len(buffer)):
                os.preadv(descriptor, [buffer], at)
