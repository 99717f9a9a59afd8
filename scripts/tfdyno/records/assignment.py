"""Deals the records of a stream of blocks out to a writer's files."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np
from numba import njit

from tfdyno.records.framing import Block, bounds_of
from tfdyno.records.layout import Layout, check_file_count
from tfdyno.records.reader import BLOCK_SIZE
from tfdyno.records.writer import ShardWriter

# Scattered records wait in memory until each file has a piece worth writing and compressing.
_HELD_BYTES_A_FILE = 1 << 19
_MAX_HELD_BYTES = 24 << 20
_MAX_HELD_RECORDS = 1 << 18


def deal_by_count(
    blocks: Iterable[Block], counts: Iterable[int], writer: ShardWriter, first_shard: int = 0
) -> int:
    """Fill each file in turn. Returns how many records came, even beyond the counts."""
    files = enumerate(counts, first_shard)
    shard = room = total = 0
    for block in blocks:
        total += len(block)
        first = 0
        while first < len(block):
            if room == 0:
                shard, room = next(files, (-1, 0))
                if shard < 0:
                    break
                check_file_count(shard + 1)
            taken = min(room, len(block) - first)
            writer.append(shard, block.slice(first, first + taken))
            first, room = first + taken, room - taken
    return total


def deal_by_size(blocks: Iterable[Block], size: int, writer: ShardWriter) -> None:
    """Fill each file up to `size` uncompressed bytes. A larger record gets a file of its own."""
    shard = used = 0
    for block in blocks:
        first = 0
        while first < len(block):
            limit = min(int(block.bounds[first]) + size - used, len(block.data))
            stop = int(np.searchsorted(block.bounds, limit, side="right")) - 1
            if stop <= first and used:
                shard, used = shard + 1, 0
                check_file_count(shard + 1)
                continue
            stop = max(stop, first + 1)
            writer.append(shard, block.slice(first, stop))
            first, used = stop, writer.sizes[shard]


def scatter(blocks: Iterable[Block], layout: Layout, writer: ShardWriter) -> None:
    """Round-robin and hash assignment. Each file keeps its records in input order."""
    files = layout.files or 1
    budget = min(files * _HELD_BYTES_A_FILE, _MAX_HELD_BYTES)
    hash_cuts = layout.cut_points(1 << 160)
    held: list[tuple[Block, np.ndarray]] = []
    seen = held_bytes = held_records = 0
    for block in blocks:
        if layout.assign == "hash":
            targets = _hash_targets(block, files, hash_cuts)
        else:
            targets = np.arange(seen, seen + len(block)) % files
        seen += len(block)
        is_huge = len(block.data) > BLOCK_SIZE  # one record, which is not worth a copy
        if not is_huge:
            held.append((block.slice(0, len(block)), targets))
            held_bytes += len(block.data)
            held_records += len(block)
        if is_huge or held_bytes >= budget or held_records >= _MAX_HELD_RECORDS:
            _write_grouped(held, writer)
            held, held_bytes, held_records = [], 0, 0
        if is_huge:
            writer.append(int(targets[0]), block)
    _write_grouped(held, writer)


def _hash_targets(block: Block, files: int, cuts: Sequence[int]) -> np.ndarray:
    hashes = (
        int.from_bytes(hashlib.sha1(payload, usedforsecurity=False).digest(), "big")
        for payload in block.payloads()
    )
    targets = (bisect_right(cuts, value) if cuts else value % files for value in hashes)
    return np.fromiter(targets, np.int64, len(block))


def _write_grouped(held: Sequence[tuple[Block, np.ndarray]], writer: ShardWriter) -> None:
    if not held:
        return
    targets = np.concatenate([targets for _, targets in held])
    sizes = np.concatenate([np.diff(block.bounds) for block, _ in held])
    order = np.argsort(targets, kind="stable")
    grouped = Block(np.empty(sizes.sum(), np.uint8), bounds_of(sizes[order]))
    destinations = np.empty_like(order)
    destinations[order] = grouped.bounds[:-1]
    first = 0
    for block, _ in held:
        _copy_records(block.data, block.bounds, grouped.data, destinations[first:])
        first += len(block)
    shards, firsts = np.unique(targets[order], return_index=True)
    for shard, start, stop in zip(shards.tolist(), firsts, [*firsts[1:], len(order)], strict=True):
        writer.append(shard, grouped.slice(start, stop))


@njit(cache=True, nogil=True)
def _copy_records(
    source: np.ndarray, bounds: np.ndarray, target: np.ndarray, destinations: np.ndarray
) -> None:
    for record in range(len(bounds) - 1):
        origin = source[bounds[record] : bounds[record + 1]]
        place = target[destinations[record] :]
        for byte in range(len(origin)):  # vectorised, unlike Numba's slice assignment
            place[byte] = origin[byte]
