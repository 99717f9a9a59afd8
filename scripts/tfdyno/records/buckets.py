"""Groups records by an integer key that each is given, in memory or in temporary files.

The key is a random number in a shuffle, and the number of the output file in a split.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfdyno.records.framing import Block, bounds_of, copy_records
from tfdyno.records.reader import BLOCK_SIZE, THREADED_BLOCKS, read_blocks
from tfdyno.records.writer import WriteQueue, append_to
from tfdyno.util.errors import TfdynoError

MAX_HELD_BYTES = 24 << 20
MAX_HELD_RECORDS = 1 << 18

KeyedBlock = tuple[Block, np.ndarray]  # records, and the key of each
Grouping = Callable[[np.ndarray], np.ndarray]  # from keys to the numbers of their groups


@dataclass(frozen=True)
class Bucket:
    """A temporary file of records, with a second file that holds their keys."""

    path: Path

    @property
    def _keys(self) -> Path:
        return self.path.with_suffix(".addresses")

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def records(self) -> int:
        return self._keys.stat().st_size // 8

    def add(self, framed: memoryview, keys: np.ndarray) -> None:
        append_to(self.path, framed)
        append_to(self._keys, keys.data)

    def read(self) -> Iterator[KeyedBlock]:
        left = self.records
        with self._keys.open("rb") as keys:
            for block in read_blocks(self.path, self.size, ahead=THREADED_BLOCKS):
                if (left := left - len(block)) < 0:
                    break
                yield block, np.fromfile(keys, np.int64, len(block))
        if left:
            raise TfdynoError(f"{self.path} came back changed. Check the disk, and run again.")

    def drain(self) -> Iterator[KeyedBlock]:
        """Reads the bucket and deletes it, so that the disk holds little more than the output."""
        yield from self.read()
        self.path.unlink()
        self._keys.unlink()

    def take_whole(self, buffer: np.ndarray) -> KeyedBlock:
        """Drains the bucket into `buffer`, in blocks small enough to be checked in the cache."""
        sizes, keys, filled = [], [], 0
        for block, own in self.drain():
            sizes.append(np.diff(block.bounds))
            keys.append(own)
            buffer[filled : filled + block.size] = block.framed
            filled += block.size
        return Block(buffer[:filled], bounds_of(np.concatenate(sizes))), np.concatenate(keys)


def fill_buckets(
    keyed: Iterable[KeyedBlock], folder: Path, group_of: Grouping, budget: int = MAX_HELD_BYTES
) -> dict[int, Bucket]:
    """Writes each group's records to a bucket in `folder`. Returns the buckets by group."""
    buckets: dict[int, Bucket] = {}
    with WriteQueue(budget, most_pieces=1024) as queue:
        for block, keys in pieces(keyed, group_of, budget):
            if (number := int(group_of(keys[:1])[0])) not in buckets:
                buckets[number] = Bucket(folder / str(number))
            queue.submit(block.size, buckets[number].add, block.framed, keys)
            block.release()
    return dict(sorted(buckets.items()))


def pieces(
    keyed: Iterable[KeyedBlock], group_of: Grouping, budget: int = MAX_HELD_BYTES
) -> Iterator[KeyedBlock]:
    """Regroups the records into blocks that each belong to one group. A group keeps its order."""
    held: list[KeyedBlock] = []
    held_bytes = held_records = 0
    for block, keys in keyed:
        # Such a record is not worth a copy.
        is_huge = len(block) == 1 and len(block.data) > THREADED_BLOCKS * BLOCK_SIZE
        if not is_huge:
            held.append((block.slice(0, len(block)), keys))
            held_bytes += len(block.data)
            held_records += len(block)
        if is_huge or held_bytes >= budget or held_records >= MAX_HELD_RECORDS:
            yield from _grouped(held, group_of)
            held, held_bytes, held_records = [], 0, 0
        if is_huge:
            yield block, keys
    yield from _grouped(held, group_of)


def _grouped(held: Sequence[KeyedBlock], group_of: Grouping) -> Iterator[KeyedBlock]:
    if not held:
        return
    keys = np.concatenate([keys for _, keys in held])
    sizes = np.concatenate([np.diff(block.bounds) for block, _ in held])
    groups = group_of(keys)
    # NumPy sorts short integers in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
    grouped = Block(np.empty(sizes.sum(), np.uint8), bounds_of(sizes[order]))
    destinations = np.empty_like(order)
    destinations[order] = grouped.bounds[:-1]
    first = 0
    for block, _ in held:
        own = slice(first, first := first + len(block))
        copy_records(block.data, block.bounds, grouped.data, destinations[own], sizes[own])
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    for start, stop in pairwise([*firsts.tolist(), len(order)]):
        yield grouped.slice(start, stop), keys[start:stop]
