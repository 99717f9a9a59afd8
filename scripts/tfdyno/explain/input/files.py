"""Which files the input reads, and how fast their disk gives them when they are not cached."""

from __future__ import annotations

import os
import re
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfdyno.machine.cold_reads import MOST_FILES, ColdFiles
from tfdyno.machine.hardware import read_system_file
from tfdyno.probe.tfdata.stages import Dataset
from tfdyno.training import devices, iterators
from tfdyno.util.files import SCRATCH_NAME

_OPEN_FILES = Path("/proc/self/fd")
_WATCH_SECONDS, _GLANCE = 0.4, 0.0002
_MOST_TRIES = 4
_LEAST_BYTES = 16  # an element; less is no data, but the system's own files
_MOST_BYTES = 256_000_000
_NO_DATA = ("/proc/", "/sys/", "/dev/", "/usr/lib", "/etc/", f"{sys.prefix}/lib")


@cache  # for this worker only, since a script may make its files anew in each
def read_by(dataset: Dataset) -> tuple[list[str], float]:
    """Files that it was seen to read, with others like them, and the bytes read for an element.

    It looks at the open files, since TensorFlow, h5py and Python each open them in their own way.
    """
    if not _OPEN_FILES.is_dir():
        return [], 0
    for _ in range(_MOST_TRIES):  # on a busy machine, every glance may miss a small file
        with _watching() as opened:
            each = _bytes_an_element(dataset)
        if each < _LEAST_BYTES:
            break
        if seen := set(filter(_is_data, opened)):
            return sorted(map(str, islice(_with_their_like(seen), MOST_FILES))), each
    return [], 0


@contextmanager
def _watching() -> Iterator[set[Path]]:
    """The files that are open for reading meanwhile."""
    opened: set[Path] = set()
    done = threading.Event()

    def glance() -> None:
        while not done.wait(_GLANCE):
            opened.update(_open_for_reading())

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        # A glance needs Python's lock, so it seldom falls between Python's own open and close.
        if event == "open" and not done.is_set():
            name, _, flags = arguments
            if not (isinstance(name, int) or flags & os.O_ACCMODE):
                opened.add(Path(os.fsdecode(name)).absolute())

    sys.addaudithook(hear)
    (watcher := threading.Thread(target=glance, daemon=True)).start()
    try:
        yield opened
    finally:
        done.set()
        watcher.join()


@cache
def cold(names: tuple[str, ...]) -> ColdFiles:
    return ColdFiles(map(Path, names), _MOST_BYTES)


def _bytes_an_element(dataset: Dataset) -> float:
    """From the first third of the time on, when its buffers have filled."""
    counts, started = [], time.perf_counter()
    with tf.device(devices.HOST):
        for _ in iterators.untuned(dataset.repeat()):
            if (elapsed := time.perf_counter() - started) > _WATCH_SECONDS / 3:
                counts.append(_bytes_read())
            if elapsed > _WATCH_SECONDS and counts[1:]:
                break
    if not counts[1:]:
        return 0
    own = -(_bytes_read() - _bytes_read())  # what asking reads
    return (counts[-1] - counts[0]) / (len(counts) - 1) - own


def _bytes_read() -> int:
    found = re.search(r"rchar: (\d+)", read_system_file(Path("/proc/self/io")))
    return int(found[1]) if found else 0


def _open_for_reading() -> Iterator[Path]:
    for link in _OPEN_FILES.iterdir():
        with suppress(OSError):  # it has been closed meanwhile
            if not link.lstat().st_mode & stat.S_IWUSR:
                yield link.readlink()


def _is_data(path: Path) -> bool:
    is_code = path.suffix in (".py", ".pyc") or str(path).startswith(_NO_DATA)
    return (
        not (is_code or SCRATCH_NAME in path.parts) and os.access(path, os.R_OK) and path.is_file()
    )


def _with_their_like(seen: set[Path]) -> Iterator[Path]:
    """A glance catches few of the small files, so those of the same kind beside them count too."""

    def kind(path: Path) -> str:
        return re.sub(r"\d+", "", path.suffix)

    yield from seen
    kinds = set(map(kind, seen))
    for folder in sorted({path.parent for path in seen}):
        with suppress(OSError), os.scandir(folder) as entries:
            for path in (Path(entry.path) for entry in entries if entry.is_file()):
                if kind(path) in kinds and path not in seen and os.access(path, os.R_OK):
                    yield path
