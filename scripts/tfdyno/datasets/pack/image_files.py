"""Makes sure that TensorFlow can decode an image file, and converts it where it could not."""

import io
import os
import re
import stat
import unicodedata
import warnings
from contextlib import suppress
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np
import pic_scale
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from tfdyno.datasets.pack import png
from tfdyno.util.errors import one_line
from tfdyno.util.units import format_size

MOST_PIXELS = 2**29 // 3  # TensorFlow refuses a picture of 2²⁹ bytes
_LONGEST_SIDE = 65_500  # of a JPEG
_LARGEST_FILE = 1_000_000_000
_CONVERTED_QUALITY, _RESIZED_QUALITY = 95, 90
ENDING = r"\.(jpe?g|jpe|jfif|png|webp|tiff?|bmp|gif|avif|hei[cf]|p[bgpn]m|jp2|mpo)"
_ENDING = re.compile(ENDING.encode() + rb"\Z", re.IGNORECASE)
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM", "JPEG2000")
# Most cameras' raw files are TIFF with a thumbnail in front, which would pass for the photo.
_CAMERA_RAW = re.compile(rb"\.(cr2|nef|nrw|arw|dng|orf|pef|rw2|srw|3fr)\Z", re.IGNORECASE)
# By EXIF's orientation. Pillow's own function fails where it cannot write damaged EXIF back.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class BadImage(Exception):
    """Its message is the cause."""


class Checked(NamedTuple):
    content: bytes  # a JPEG or PNG file
    reason: str = ""  # why it was converted


@cache
def _formats() -> list[str]:
    Image.init()
    with suppress(ModuleNotFoundError):  # an extra, since its wheels are under the GPL
        import pillow_heif

        pillow_heif.register_heif_opener()
    return [name for name in _FORMATS if name in Image.OPEN]


def _open(file: BinaryIO, start: bytes) -> Image.Image:
    is_usual = start.startswith((b"\xff\xd8", png.SIGNATURE))
    return Image.open(file, formats=_FORMATS[:2] if is_usual else _formats())


def is_image(path: bytes) -> bool:
    """Whether its name or its first bytes say so."""
    if _ENDING.search(path):
        return True
    if _CAMERA_RAW.search(path) or not os.path.isfile(path):  # noqa: PTH113
        return False
    with suppress(Exception), warnings.catch_warnings(action="ignore"), open(path, "rb") as file:  # noqa: PTH123
        return bool(_open(file, b""))
    return False


def read(folder: bytes, path: bytes) -> bytes:
    """A file's bytes. A table may spell its path as Windows or macOS would."""
    for spelling in _spellings(path):
        try:
            # Without waiting, in case it is a pipe.
            descriptor = os.open(os.path.join(folder, spelling), os.O_RDONLY | os.O_NONBLOCK)  # noqa: PTH118
        except (FileNotFoundError, ValueError):
            continue
        except OSError as error:
            raise BadImage(f"cannot be read: {error.strerror}") from None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise BadImage("is not a regular file")
            if status.st_size > _LARGEST_FILE:
                raise BadImage(f"is too large: over {format_size(_LARGEST_FILE)}")
            return io.FileIO(descriptor, closefd=False).readall()
        except OSError as error:
            raise BadImage(f"cannot be read: {error.strerror}") from None
        finally:
            os.close(descriptor)
    raise BadImage(f"is missing from {os.fsdecode(folder)}")


def _spellings(path: bytes) -> list[bytes]:
    if path.isascii() and b"\\" not in path:
        return [path]
    text = path.decode(errors="surrogateescape").replace("\\", "/")
    others = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    return [path, *(other.encode(errors="surrogateescape") for other in others)]


def check(content: bytes, side: int | None = None) -> Checked:
    """Decodes an image, and shrinks its shorter side to `side`. Raises `BadImage`."""
    if not content:
        raise BadImage("is empty")
    try:
        with warnings.catch_warnings(action="ignore"):  # of Pillow's, on sizes and on EXIF
            return _check(content, side)
    except BadImage:
        raise
    except Image.DecompressionBombError:
        raise BadImage(f"is too large: over {MOST_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        if content[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1") and "HEIF" not in _formats():
            raise BadImage("is HEIC, which needs `pip install pillow-heif`") from None
        raise BadImage("is not an image, or is cut short or damaged at its start") from None
    except Exception as error:  # each decoder has errors of its own
        raise BadImage(f"is truncated or damaged ({one_line(error, 80)})") from None


def _check(content: bytes, side: int | None) -> Checked:
    image = _open(io.BytesIO(content), content[:8])
    if image.width * image.height > MOST_PIXELS or max(image.size) > _LONGEST_SIDE:
        raise BadImage(f"is too large: {image.width:,} × {image.height:,} pixels")
    is_jpeg, size = image.format in ("JPEG", "MPO"), _shrunk(image.size, side)
    is_resized = size != image.size
    if is_jpeg:
        reason = "CMYK" if image.mode == "CMYK" else ""
    elif image.format == "PNG":
        reason = png.obstacle(content)
    else:
        reason = str(image.format)
    # Pillow would decode a PNG to look for EXIF, which is rarely there.
    may_be_turned = image.format != "PNG" or png.has_metadata(content)
    orientation = _orientation(image) if may_be_turned else 1
    if is_jpeg and not reason:
        needs_pixels = is_resized and orientation == 1
        pixels, reason = _decode_strictly(image, content, size if needs_pixels else None)
        if needs_pixels and not reason:
            return Checked(_encoded(_resized(Image.fromarray(pixels), size), _RESIZED_QUALITY))
    reason = reason or ("EXIF rotation" if orientation != 1 else "")
    if not reason and not is_resized:
        return Checked(content)

    image.draft(None, size)
    image.load()  # at which a TIFF turns itself, and forgets its orientation
    if (turn := _TURNS.get(_orientation(image))) is not None:
        image = image.transpose(turn)
    if is_resized:
        is_upright = image.height > image.width
        size = (min(size), max(size)) if is_upright else (max(size), min(size))
    is_lossy = (
        is_jpeg or reason in ("HEIF", "AVIF") or (reason == "WEBP" and b"VP8 " in content[:40])
    )
    image = _resized(_in_8_bits(image), size) if is_resized else _in_8_bits(image)
    quality = _RESIZED_QUALITY if is_resized else _CONVERTED_QUALITY
    return Checked(_encoded(image, quality if is_lossy else None), reason)


def _shrunk(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    if side is None or min(size) <= side:
        return size
    return round(size[0] * side / min(size)), round(size[1] * side / min(size))


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # damaged EXIF is common, and no reason to lose the picture
        if (found := image.getexif().get(ExifTags.Base.Orientation)) in _TURNS:
            return int(found)
    return 1


def _decode_strictly(
    image: Image.Image, content: bytes, size: tuple[int, int] | None
) -> tuple[np.ndarray, str]:
    """A JPEG's pixels at `size` or more, or else why it must be converted.

    Pillow hides libjpeg's warnings, so it takes some files that TensorFlow refuses, and fills in
    grey for missing data. Without `size` all the data is still read, but at an eighth of the size.
    """
    if not getattr(image, "quantization", None):
        return np.empty(0), "lossless JPEG"
    # Halving is fast, and libjpeg's other scales are not.
    scale = 8 if size is None else 1 << min(3, (min(image.size) // min(size)).bit_length() - 1)
    width, height = (-(-length // scale) for length in image.size)
    is_grey = size is None or image.mode == "L"
    try:
        pixels = simplejpeg.decode_jpeg(
            content, "GRAY" if is_grey else "RGB", min_width=width, min_height=height
        )
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise BadImage("is truncated") from None
        return np.empty(0), "irregular JPEG"
    return pixels[..., 0] if is_grey else pixels, ""


def _in_8_bits(image: Image.Image) -> Image.Image:
    """The image in grey or RGB. Like TensorFlow, it drops any alpha channel."""
    if image.mode not in ("I", "F") and not image.mode.startswith("I;16"):
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return image if image.mode == mode else image.convert(mode)
    # Pillow would clip these at 255.
    values = np.asarray(image)
    whites = (1, 255, 65535) if image.mode == "F" else (65535,)
    for white in (white for white in whites if values.min() >= 0 and values.max() <= white):
        return Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    raise BadImage(f"has values from {values.min()} to {values.max()}. Scale them to 8 or 16 bits")


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    # Antialiased like Pillow's resize, in under a third of its time.
    return pic_scale.resize(image, size, pic_scale.Resampling.BILINEAR)


def _encoded(image: Image.Image, quality: int | None) -> bytes:
    """A JPEG file of that quality, or without one a PNG file."""
    image.info, file = {}, io.BytesIO()
    if quality is None:
        image.save(file, "PNG", compress_level=3)
    else:
        subsampling = "4:4:4" if quality == _CONVERTED_QUALITY else "4:2:0"
        image.save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.getvalue()
