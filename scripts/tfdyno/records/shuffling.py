"""A uniform shuffle on disk: each record gets a random key, and the records are sorted by key.

A key depends only on the seed and the record's place in the input. So the order is the same
however the work is divided.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, pairwise, zip_longest
from pathlib import Path

import numpy as np

from tfdyno.records.buckets import Bucket, KeyedBlock, fill_buckets
from tfdyno.records.framing import Block, bounds_of, copy_records
from tfdyno.records.reader import BLOCK_SIZE, THREADED_BLOCKS

KEYS = 1 << 62
BUCKETS = 32  # with more, the small writes cost more than dividing a large bucket again
SORTED_IN_MEMORY = 96 << 20  # for each of two buckets
_SORTING_BYTES_PER_RECORD = 48  # what sorting needs for a record, beside its data
_RECORD_BITS = 40  # for a record's number in its file; the higher bits are the file's number

_Loaded = tuple[Block, np.ndarray, np.ndarray]  # records, their keys, and the order of those


def keys_of(seed: int, file: int, first: int, count: int) -> np.ndarray:
    """The random keys of `count` records from a file's record `first`, by two SplitMix64 rounds."""
    keys = np.arange(first, first + count, dtype=np.uint64) + np.uint64(file << _RECORD_BITS)
    for salt in np.frombuffer(hashlib.sha256(str(seed).encode()).digest()[:16], "<u8"):
        keys += salt
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            keys ^= keys >> np.uint64(shift)
            keys *= np.uint64(factor)
    return (keys & np.uint64(KEYS - 1)).view(np.int64)


def with_keys(
    files: Iterable[Iterable[Block]], seed: int, first_file: int = 0
) -> Iterator[KeyedBlock]:
    """Pairs each block with its records' shuffle keys."""
    for number, blocks in enumerate(files, first_file):
        seen = 0
        for block in blocks:
            yield block, keys_of(seed, number, seen, len(block))
            seen += len(block)


@contextmanager
def sorted_by_key(
    keyed: Iterable[KeyedBlock], scratch: Path | None, keys: range = range(KEYS), room: int = 0
) -> Iterator[tuple[int, Iterator[KeyedBlock]]]:
    """Sorts records through buckets in `scratch`. Yields their count, and the sorted blocks.

    `room` is the size of each of the two buffers, if not the usual.
    """
    span, room = -(-len(keys) // BUCKETS), room or SORTED_IN_MEMORY
    with tempfile.TemporaryDirectory(dir=scratch, prefix="tfdyno-shuffle-") as folder:
        buckets = fill_buckets(
            keyed, Path(folder), lambda own: (own - keys.start) // span, room // 4
        )
        parts = [(bucket, keys[n * span :][:span]) for n, bucket in buckets.items()]
        total = sum(bucket.records for bucket in buckets.values())
        with ThreadPoolExecutor(1) as loader:
            yield total, _sorted_blocks(parts, loader, room)


def _sorted_blocks(
    parts: Sequence[tuple[Bucket, range]], loader: Executor, room: int
) -> Iterator[KeyedBlock]:
    """Sorts one bucket after another, loading the next while this one is written."""
    coming: Future[_Loaded | None] | None = None
    buffers = _two_buffers(room)
    for (bucket, keys), following in zip_longest(parts, parts[1:]):
        loaded = coming.result() if coming else _load(bucket, next(buffers))
        coming = loader.submit(_load, following[0], next(buffers)) if following and loaded else None
        if loaded:
            yield from _in_order(*loaded)
            continue
        buffers = _two_buffers(room)  # untouched ones take no memory, which a large bucket needs
        if bucket.records == 1 or len(keys) == 1:
            yield from bucket.drain()
        else:
            with sorted_by_key(bucket.drain(), bucket.path.parent, keys, room) as (_, blocks):
                yield from blocks


def _two_buffers(room: int) -> Iterator[np.ndarray]:
    """Two buffers to use in turn. Reuse saves time, as the system must zero all new memory."""
    return cycle([np.empty(room, np.uint8) for _ in range(2)])


def _load(bucket: Bucket, buffer: np.ndarray) -> _Loaded | None:
    """A bucket with its sorted order. None if it is too large to sort in memory."""
    if bucket.size + bucket.records * _SORTING_BYTES_PER_RECORD > len(buffer):
        return None
    block, keys = bucket.take_whole(buffer)
    order = np.argsort(keys)
    if (np.diff(keys[order]) == 0).any():  # the fast sort breaks ties differently by processor
        order = np.argsort(keys, kind="stable")
    return block, keys, order


def _in_order(block: Block, keys: np.ndarray, order: np.ndarray) -> Iterator[KeyedBlock]:
    """Copies the block's records out in `order`, a few megabytes at a time."""
    bounds = bounds_of(np.diff(block.bounds)[order])
    firsts = np.searchsorted(bounds, np.arange(0, bounds[-1], THREADED_BLOCKS * BLOCK_SIZE))
    cuts: Sequence[int] = sorted({*firsts.tolist(), len(order)})
    for first, stop in pairwise(cuts):
        own = bounds[first : stop + 1] - bounds[first]
        piece = Block(np.empty(own[-1], np.uint8), own)
        copy_records(block.data, block.bounds[order[first:stop]], piece.data, own, np.diff(own))
        yield piece, keys[order[first:stop]]
