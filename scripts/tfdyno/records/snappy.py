"""Snappy, as TensorFlow and as Hadoop frame it. Neither has a magic number, checksum or trailer.

TensorFlow writes chunks, each after its compressed size. Hadoop, and so Spark, groups such chunks
into blocks, each after its uncompressed size. All sizes are four bytes, big-endian.
"""

from collections.abc import Generator
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from tfdyno.records.damage import BrokenStream
from tfdyno.records.framing import HEADER, find_header
from tfdyno.util.files import read_fully

HEAD = 13  # two sizes, and the longest that Snappy writes its own
_LARGEST_CHUNK = 1 << 28  # the usual one is 256 KiB, or in TensorFlow one larger record
_BEST_RATIO = 22


def is_start(head: bytes, name: str) -> bool:
    """Whether a file called `name` that starts with `head` is Snappy data."""
    if head == bytes(4):  # an empty partition, but also a file that was cut in an empty record
        return name.lower().endswith(".snappy")
    # An uncompressed file has zeros after its first four bytes, unless they are damaged.
    mended = np.frombuffer(bytearray(head[:4] + bytes(4) + head[8:HEADER]), np.uint8)
    return (_is_block(head) or _is_chunk(head, _LARGEST_CHUNK)) and find_header(mended, 0) != 0


def is_from_hadoop(file: BinaryIO) -> bool:
    head = _head_at(file, 0)
    return head[:4] == bytes(4) or _is_block(head)


def _is_block(head: bytes) -> bool:
    return _is_chunk(head[4:], int.from_bytes(head[:4]))


def _is_chunk(head: bytes, room: int) -> bool:
    """Whether `head` starts with a plausible packed size and an unpacked size of at most `room`."""
    packed, size = int.from_bytes(head[:4]), 0
    for at, byte in enumerate(head[4:9]):
        size |= (byte & 127) << 7 * at
        if byte < 128:
            is_possible = size // _BEST_RATIO < packed <= 32 + size + size // 6
            return is_possible and 0 < size <= min(room, _LARGEST_CHUNK)
    return False


def unpack_next(file: BinaryIO, start: int) -> Generator[bytes, None, int]:
    """Yield the content of the block or the lone chunk at `start`, and return where it ends."""
    head = _head_at(file, start)
    if head[:4] != bytes(4) and not _is_block(head):
        yield _unpack_chunk(file, start, start, _LARGEST_CHUNK)
        return file.tell()
    left, position = int.from_bytes(head[:4]), start + 4
    while left:
        yield (piece := _unpack_chunk(file, start, position, left))
        left, position = left - len(piece), file.tell()
    return position


def _head_at(file: BinaryIO, position: int) -> bytes:
    file.seek(position)
    return read_fully(file, HEAD)


def _unpack_chunk(file: BinaryIO, block: int, position: int, room: int) -> bytes:
    import cramjam

    head = _head_at(file, position)
    is_cut = len(head) < HEAD
    if _is_chunk(head, room):
        file.seek(position + 4)
        packed = read_fully(file, size := int.from_bytes(head[:4]))
        is_cut = len(packed) < size
        with suppress(cramjam.DecompressionError):
            return bytes(cramjam.snappy.decompress_raw(packed))
    raise BrokenStream(
        f"the Snappy data is {'cut short' if is_cut else 'corrupt'}", block, position
    )
