"""Contiguous assignment: fills one output file after another, by record count or by size."""

from collections.abc import Iterable

import numpy as np

from tfdyno.records.framing import Block
from tfdyno.records.layout import check_file_count
from tfdyno.records.writer import ShardWriter


def write_by_count(
    blocks: Iterable[Block], counts: Iterable[int], writer: ShardWriter, first_shard: int = 0
) -> int:
    """Gives each file its count of records. Returns how many the input had, even beyond those."""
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


def write_by_size(blocks: Iterable[Block], size: int, writer: ShardWriter) -> None:
    """Fill each file up to `size` uncompressed bytes. A larger record gets a file of its own.

    It goes on in the writer's last file.
    """
    shard, used = max(len(writer.sizes) - 1, 0), sum(writer.sizes[-1:])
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
