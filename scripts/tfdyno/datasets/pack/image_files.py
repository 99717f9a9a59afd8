"""Makes sure that TensorFlow can decode an image file, and converts it where it could not."""

import io
import os
import re
import resource
import stat
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np
import pic_scale
from PIL import ExifTags, Image, UnidentifiedImageError

from tfdyno.datasets.pack import jpeg, png
from tfdyno.util.errors import one_line
from tfdyno.util.units import format_size

MOST_PIXELS = 2**29 // 3  # TensorFlow refuses a picture of 2²⁹ bytes
_LONGEST_SIDE = 65_500  # of a JPEG
_LARGEST_FILE = 1_000_000_000
_LOSSY = ("JPEG", "MPO", "HEIF", "AVIF")
_WEBP_HEADERS = 4096  # bytes, with room for a colour profile
_ROTATED = "EXIF rotation"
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
    is_usual = start.startswith((jpeg.SIGNATURE, png.SIGNATURE))
    return Image.open(file, formats=_FORMATS[:2] if is_usual else _formats())


def is_image(path: bytes) -> bool:
    """Whether its name or its first bytes say so."""
    if _ENDING.search(path):
        return True
    if _CAMERA_RAW.search(path) or not os.path.isfile(path):  # noqa: PTH113
        return False
    with suppress(Exception), open(path, "rb") as file:  # noqa: PTH123
        return bool(_open(file, b""))
    return False


def read_ahead(folder: bytes, paths: Sequence[bytes]) -> None:
    """Asks the disk for all the files at once, unless the first is in the page cache."""
    blocks_read = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    for path in paths if hasattr(os, "posix_fadvise") else ():
        with suppress(OSError, ValueError):
            descriptor = _open_file(folder, path)
            try:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(descriptor)
        if resource.getrusage(resource.RUSAGE_SELF).ru_inblock == blocks_read:
            return


def _open_file(folder: bytes, path: bytes) -> int:
    # Without waiting, in case it is a pipe.
    return os.open(os.path.join(folder, path), os.O_RDONLY | os.O_NONBLOCK)  # noqa: PTH118


def read(folder: bytes, path: bytes) -> bytes:
    for spelling in spellings(path):
        try:
            descriptor = _open_file(folder, spelling)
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


def spellings(path: bytes) -> Iterator[bytes]:
    """A table may write a path as Windows or macOS would, or leave its ending out."""
    yield path
    text = path.decode(errors="surrogateescape").replace("\\", "/")
    for form in ("NFC", "NFD"):
        yield unicodedata.normalize(form, text).encode(errors="surrogateescape")
    if not _ENDING.search(path):
        yield from (path + ending for ending in (b".jpg", b".png", b".jpeg", b".JPEG", b".tif"))


def check(content: bytes, side: int | None = None) -> Checked:
    """Decodes an image, and shrinks its shorter side to `side`. Raises `BadImage`."""
    if not content:
        raise BadImage("is empty")
    try:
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
    reason = ""
    if content.startswith(jpeg.SIGNATURE) and (header := jpeg.header_of(content)):
        _refuse_if_huge(header.size)
        is_upright, size = not header.exif or not _turn(header.exif), _shrunk(header.size, side)
        pixels = jpeg.decode(content, header, size if is_upright else None)
        if pixels is not None and is_upright and header.channels != jpeg.CMYK:
            if size:
                content = jpeg.encode(np.asarray(_resized(Image.fromarray(pixels), size)), True)
            return Checked(content)
        reason = "" if is_upright else _ROTATED

    image = _open(io.BytesIO(content), content[:8])
    _refuse_if_huge(image.size)
    kind = str(image.format)
    if kind == "PNG":
        # Pillow would decode it to look for EXIF, which is rarely there.
        reason = png.obstacle(content) or _ROTATED * bool(
            png.has_metadata(content) and _turn(image)
        )
        if not reason and not _shrunk(image.size, side):
            return Checked(content)
    elif kind in ("JPEG", "MPO"):
        reason = "CMYK" if image.mode == "CMYK" else reason or "irregular JPEG"
    else:
        reason = kind
    is_lossy = kind in _LOSSY or (kind == "WEBP" and b"VP8L" not in content[:_WEBP_HEADERS])
    return Checked(_converted(image, side, is_lossy), reason)


def _converted(image: Image.Image, side: int | None, is_lossy: bool) -> bytes:
    """The image upright and in 8 bits: as JPEG if it has already lost detail, and else as PNG."""
    if size := _shrunk(image.size, side):
        image.draft(None, size)
    image.load()  # at which a TIFF turns itself, and forgets its orientation
    if turn := _turn(image):
        image = image.transpose(_TURNS[turn])
    image = _in_8_bits(image)
    if size:
        short, long = sorted(size)
        image = _resized(image, (short, long) if image.height > image.width else (long, short))
    if is_lossy:
        return jpeg.encode(np.asarray(image), bool(size))
    image.info, file = {}, io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _refuse_if_huge(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MOST_PIXELS or max(size) > _LONGEST_SIDE:
        raise BadImage(f"is too large: {size[0]:,} × {size[1]:,} pixels")


def _shrunk(size: tuple[int, int], side: int | None) -> tuple[int, int] | None:
    """The new size, or None if the image stays as large as it is."""
    if side is None or min(size) <= side:
        return None
    return round(size[0] * side / min(size)), round(size[1] * side / min(size))


def _turn(source: Image.Image | bytes) -> int:
    """The orientation of an image or in its EXIF data, or 0 if it is upright."""
    with suppress(Exception):  # damaged EXIF is common, and no reason to lose the picture
        if isinstance(source, bytes):
            (exif := Image.Exif()).load(source)
        else:
            exif = source.getexif()
        if (found := exif.get(ExifTags.Base.Orientation)) in _TURNS:
            return int(found)
    return 0


def _in_8_bits(image: Image.Image) -> Image.Image:
    """The image in grey or RGB. Like TensorFlow, it drops any alpha channel."""
    if image.mode not in ("I", "F") and not image.mode.startswith("I;16"):
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return image if image.mode == mode else image.convert(mode)
    # Pillow would clip these at 255.
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise BadImage(f"has values from {values.min()} to {values.max()}, not from 0 to {white}")
    return Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    # Pillow's result, several times as fast. This library's bilinear filter would alias.
    return pic_scale.resize(image, size, pic_scale.Resampling.BICUBIC, premultiply_alpha=False)
