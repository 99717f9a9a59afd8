"""Decodes a JPEG file as strictly as TensorFlow does, and more.

Pillow hides libjpeg's warnings. So it takes some files that TensorFlow refuses, and fills in grey
where data is missing.
"""

import struct
from typing import NamedTuple

import numpy as np
import simplejpeg

SIGNATURE = b"\xff\xd8\xff"
_APP1, _START_OF_SCAN = 0xE1, 0xDA
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_USUAL_FRAMES = (0xC0, 0xC1, 0xC2)  # the others are lossless, or use arithmetic coding
_SMALLEST_SCALE = 8
CMYK = 4  # channels


class Header(NamedTuple):
    size: tuple[int, int]  # width and height
    channels: int
    exif: bytes


def header_of(content: bytes) -> Header | None:
    """None unless it is a usual JPEG. Pillow takes ten times as long."""
    place, exif, frame = 2, b"", None
    while len(start := content[place : place + 10]) == 10 and start[0] == 0xFF:
        marker, length, bits, height, width, channels = struct.unpack(">xBHBHHB", start)
        if marker == _START_OF_SCAN:
            return Header(*frame, exif) if frame else None
        if marker in _FRAMES:
            is_usual = marker in _USUAL_FRAMES and bits == 8 and channels in (1, 3, CMYK)
            frame = ((width, height), channels) if is_usual and width and height else None
        elif marker == _APP1 and start[4:] == b"Exif\0\0":
            exif = exif or content[place + 4 : place + 2 + length]
        place += 2 + length
    return None


def decode(content: bytes, header: Header, size: tuple[int, int] | None) -> np.ndarray | None:
    """Grey or RGBA pixels, of `size` or more. Raises if data is missing; None for other faults.

    Without `size`, all of the data is still read, but only the least is made of it.
    """
    # Halving is fast, and libjpeg's other scales are not.
    scale = 1 << (min(header.size) // min(size)).bit_length() - 1 if size else _SMALLEST_SCALE
    width, height = (-(-length // min(scale, _SMALLEST_SCALE)) for length in header.size)
    is_grey = not size or header.channels == 1
    try:
        pixels = simplejpeg.decode_jpeg(
            content,
            "CMYK" if header.channels == CMYK else "GRAY" if is_grey else "RGBA",
            fastdct=True,
            fastupsample=True,
            min_width=width,
            min_height=height,
        )
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise ValueError("its data ends too early") from None
        return None
    return pixels[..., 0] if is_grey else pixels


def encode(pixels: np.ndarray, is_resized: bool) -> bytes:
    """An image that keeps its size is stored so that it loses next to nothing."""
    quality, subsampling = (90, "420") if is_resized else (95, "444")
    if pixels.ndim == 2:
        return simplejpeg.encode_jpeg(pixels[..., None], quality, "GRAY", "Gray")
    colours = "RGB" if pixels.shape[2] == 3 else "RGBA"
    return simplejpeg.encode_jpeg(pixels, quality, colours, subsampling)
