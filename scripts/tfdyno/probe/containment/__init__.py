"""Keeps what a script writes away from the user's files, and from other machines.

The kernel gives the worker a private copy of every folder where it can (`overlay`). Elsewhere it
forbids writes (`read_only`), and those of Python and TensorFlow are led to a copy (`shadow`).
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfdyno.measure import cache
from tfdyno.probe.containment import downloads, overlay, read_only, redirection, seams, uploads
from tfdyno.probe.containment.shadow import READ, Shadow
from tfdyno.util.files import SCRATCH_VARIABLE
from tfdyno.util.text import first_few


@dataclass
class Containment:
    is_enforced: bool = False  # by the kernel, for C++ and child processes too
    keep_downloads: Callable[[], None] = lambda: None
    held_back: Callable[[], str] = str  # names what was not sent anything
    to_read: Callable[[str], str] = str  # where a path lies, for code that is not led to the copy
    is_private: Callable[[Path], bool] = lambda folder: False  # for Python's own writes


current = Containment()


def enter() -> None:
    """For the rest of this process's life, and for its children."""
    scratch = Path(os.environ[SCRATCH_VARIABLE]).resolve()
    rounds = Path(os.environ[cache.FOLDER_VARIABLE]).resolve()
    for folder in (scratch, rounds):
        folder.mkdir(parents=True, exist_ok=True)
    # The driver may take minutes to compile TensorFlow's kernels, so its cache stays the real one.
    kernels = Path(os.environ.get("CUDA_CACHE_PATH") or Path.home() / ".nv/ComputeCache")
    shared = [rounds, *[kernels.resolve()] * kernels.is_dir()]

    shadow = Shadow(scratch / "shadow")
    may_be_read_only = read_only.is_possible()
    if (overlay.can_copy(Path.cwd()) or not may_be_read_only) and overlay.works(scratch, shared):
        layers = overlay.enter(scratch, shared)
        current.is_enforced = True
        direct = shared
        current.keep_downloads = lambda: downloads.keep(layers.written, layers.real)
        seams.hide()
    else:
        temporary = scratch / "tmp"
        temporary.mkdir()
        os.environ["TMPDIR"] = tempfile.tempdir = str(temporary)
        direct = [scratch, *shared, Path("/dev"), Path("/proc")]
        current.is_enforced = read_only.enter([*direct, *downloads.prepared_folders()])
        current.keep_downloads = lambda: shadow.bypassing(
            lambda: downloads.keep(shadow.place_of, lambda path: path)
        )
        shadow.cover_local_files(direct)
        redirection.of_python(shadow)
        current.to_read = lambda path: shadow.route(path, READ)
    current.is_private = lambda folder: not any(map(folder.is_relative_to, direct))
    redirection.of_libraries(shadow)
    uploads.prepare(scratch / "programs")
    held = uploads.hold_back(scratch / "programs")
    current.held_back = lambda: first_few(list(dict.fromkeys([*shadow.addresses, *held()])))


def enter_child() -> None:
    """What a new Python does not inherit. The kernel's part it does."""
    scratch = Path(os.environ[SCRATCH_VARIABLE])
    redirection.of_libraries(Shadow(scratch / "shadow"))
    uploads.hold_back(scratch / "programs")
