"""A folder of IDX files, the format in which MNIST was published."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from tfdyno.datasets.idx_names import find_pairs
from tfdyno.datasets.labelled import LabelledImages, Split, hold_out
from tfdyno.errors import TfdynoError

_UNSIGNED_BYTES = b"\0\0\x08"


def load(folder: Path, seed: int) -> LabelledImages:
    splits = {name: _read_pair(*pair) for name, pair in find_pairs(folder).items()}
    notes = []
    if len(splits) == 1:
        splits, note = hold_out(next(iter(splits.values())), seed)
        notes.append(note)
    return LabelledImages("idx_images", "idx", splits, notes)


def _read_pair(images_path: Path, labels_path: Path) -> Split:
    images, labels = _read(images_path, dimensions=3), _read(labels_path, dimensions=1)
    if len(images) != len(labels):
        raise TfdynoError(
            f"{images_path} has {len(images)} images but {labels_path} has {len(labels)} labels. "
            "Use two files of the same data set."
        )
    return Split(images[..., None], labels.astype(np.int64))


def _read(path: Path, dimensions: int) -> np.ndarray:
    data = path.read_bytes()
    # By content, since browsers unpack a download and keep its name.
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise TfdynoError(f"{path} is a damaged gzip file ({error}). Fetch it again.") from None
    header = 4 + 4 * dimensions
    if len(data) < header or data[:4] != _UNSIGNED_BYTES + bytes([dimensions]):
        raise TfdynoError(
            f"{path} is not an IDX file of {dimensions}-dimensional bytes: "
            f"it starts with {data[:24]!r}. Fetch it again."
        )
    shape = np.frombuffer(data, ">u4", dimensions, offset=4).tolist()
    if len(data) - header != math.prod(shape):
        raise TfdynoError(
            f"{path} has {len(data) - header} bytes of data, but its header promises "
            f"{math.prod(shape)}. Fetch it again."
        )
    return np.frombuffer(data, np.uint8, offset=header).reshape(shape)
