"""The user's files in `disk.folder`."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tfdyno.machine.cold_reads import MOST_FILES

LEAST_BYTES = 2_000_000  # less is a few notes or scripts, and no data set


def sizes_below(folder: str) -> dict[str, int]:
    """Of as many files as are read. Hidden files and folders are left out, such as the study's."""
    return dict(islice(_files_below(folder), MOST_FILES))


def _files_below(folder: str) -> Iterator[tuple[str, int]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if os.access(path, os.R_OK) and path.is_file() and (size := path.stat().st_size):
                yield str(path), size


def stamp(folder: str) -> str:
    """It changes when their number or size doubles or halves, and seldom for one more photo."""
    sizes = sizes_below(folder)
    return f"{len(sizes).bit_length()} {(sum(sizes.values()) // LEAST_BYTES).bit_length()}"
