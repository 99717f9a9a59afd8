"""Finds the image and label files in a folder of IDX files, by name."""

import re
from pathlib import Path

from tfdyno.errors import BadRequest

_NAME = re.compile(r"(?!\.)(.*?)[-._]?(images|labels)[-._]idx[13][-._]ubyte(\.gz)?", re.IGNORECASE)


def find_pairs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """The images and labels of `train` and `test`, or of the only pair there is."""
    if not folder.is_dir():
        raise BadRequest(
            f"data.path is {folder}, which is not a folder. Name the IDX files' folder."
        )
    found: dict[str, dict[str, Path]] = {}
    # Sorted, so that an unpacked file wins over its .gz.
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        if match := _NAME.fullmatch(path.name):
            found.setdefault(match[1].lower(), {}).setdefault(match[2].lower(), path)
    if not found:
        raise BadRequest(
            f"{folder} has no IDX files. Set data.path to a folder with files named like "
            "train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz."
        )
    for files in found.values():
        for missing in {"images", "labels"} - files.keys():
            present = next(iter(files.values()))
            raise BadRequest(f"{present} has no {missing} file beside it. Add it to the folder.")
    pairs = {prefix: (files["images"], files["labels"]) for prefix, files in found.items()}
    if len(pairs) == 1:
        return pairs
    by_split = {_split_of(prefix): pair for prefix, pair in pairs.items()}
    if len(pairs) > 2 or by_split.keys() != {"train", "test"}:
        raise BadRequest(
            f"{folder} has these pairs of IDX files: {', '.join(pairs)}. "
            "Keep one pair, or one with `train` in its name and one with `t10k` or `test`."
        )
    return by_split


def _split_of(prefix: str) -> str:
    words = re.split(r"[-._]", prefix)
    return "train" if "train" in words else "test" if {"t10k", "test"} & {*words} else prefix
