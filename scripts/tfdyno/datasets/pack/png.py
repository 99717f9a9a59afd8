"""Checks a PNG file as strictly as libpng does in TensorFlow.

Pillow ignores the pixels' checksums, the order of the chunks, and rows that are missing.
"""

import re
import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_INDEXED = 3
# The passes of an interlaced image: the first column and row, and the steps between them.
_PASSES = (
    (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
)  # fmt: skip
_LAST_FILTER = 4
# A chunk whose name starts with a small letter is optional.
_OPTIONAL = rb"(?:[a-z][A-Za-z][A-Z][A-Za-z])*"
_ORDER = re.compile(rb"IHDR%b(PLTE%b)?(?:IDAT)+%bIEND" % ((_OPTIONAL,) * 3))


def has_metadata(content: bytes) -> bool:
    """Whether it may have EXIF or XMP, and so an orientation."""
    return any(mark in content for mark in (b"eXIf", b"Raw profile type exif", b"com.adobe.xmp"))


def obstacle(content: bytes) -> str:
    """Why the file must be converted, or nothing. Raises ValueError if pixels are lost."""
    names: list[bytes] = []
    chunks, place, view = [], len(SIGNATURE), memoryview(content)
    while names[-1:] != [b"IEND"]:
        end = place + 8 + int.from_bytes(view[place : place + 4])
        if end + 4 > len(content):
            raise ValueError("the file ends too early")
        name = content[place + 4 : place + 8]
        if name[:1].isupper() and zlib.crc32(view[place + 4 : end]) != int.from_bytes(
            view[end : end + 4]
        ):
            raise ValueError("a checksum is wrong")
        names.append(name)
        chunks.append(view[place + 8 : end])
        place = end + 4
    width, height, depth, colour, *methods, interlace = struct.unpack(">IIBBBBB", chunks[0])
    compressed = b"".join(c for name, c in zip(names, chunks, strict=True) if name == b"IDAT")
    is_exact = _has_all_rows(compressed, width, height, depth * _CHANNELS[colour], interlace)
    if depth == 16:
        return "16 bits"
    order = _ORDER.fullmatch(b"".join(names))
    palette = len(chunks[names.index(b"PLTE")]) if b"PLTE" in names else 0
    if colour == _INDEXED and palette not in range(3, 769, 3):
        raise ValueError("its palette is missing")
    is_regular = order and is_exact and not any(methods) and interlace < 2 and not chunks[-1]
    return "" if is_regular else "irregular PNG"


def _has_all_rows(compressed: bytes, width: int, height: int, bits: int, interlace: int) -> bool:
    """Decompresses the rows, and raises if one is lost. False if more than those follows."""
    stream = zlib.decompressobj()
    for left, top, across, down in _PASSES if interlace else [(0, 0, 1, 1)]:
        columns, rows = len(range(left, width, across)), len(range(top, height, down))
        if columns and rows:
            row_size = 1 + -(-columns * bits // 8)
            data = stream.decompress(compressed, rows * row_size)
            compressed = stream.unconsumed_tail
            if len(data) < rows * row_size:
                raise ValueError("rows are missing")
            if np.frombuffer(data, np.uint8)[::row_size].max() > _LAST_FILTER:
                raise ValueError("a row is damaged")
    return not stream.decompress(compressed, 1) and stream.eof and not stream.unused_data
