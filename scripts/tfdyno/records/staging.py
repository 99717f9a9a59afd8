"""Output that appears whole or not at all."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tfdyno.errors import BadRequest
from tfdyno.files import lock


@contextmanager
def staging_folder(folder: Path, name: str) -> Iterator[Path]:
    """An empty hidden folder inside `folder`, for the output called `name`.

    Its name is fixed, so the next attempt clears what a killed one left.
    """
    staging = folder / f".tfdyno-partial-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}"
    made_here = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        staging.mkdir(parents=True, exist_ok=True)
        guard = (staging / "lock").open("w")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BadRequest(f"cannot write in {folder}: {error.strerror}") from None
    with guard:
        if not lock(guard.fileno()):
            raise BadRequest(f"another process is writing {name} in {folder}. Wait for it to end.")
        try:
            shutil.rmtree(staging / "new", ignore_errors=True)
            (staging / "new").mkdir()
            yield staging / "new"
        finally:
            guard.close()  # NFS cannot remove a folder that holds an open file
            shutil.rmtree(staging, ignore_errors=True)
            for path in made_here:
                with suppress(OSError):  # only if nothing was published in it
                    path.rmdir()


def publish(moves: Mapping[Path, Path], replaced: Sequence[Path] = (), sync: bool = False) -> None:
    """Give staged files their final names.

    The `replaced` files go first, so that a kill never leaves a full set of mixed old and new.
    """
    staging = next(iter(moves)).parent
    steps = [(old, staging / f"replaced-{number}") for number, old in enumerate(replaced)]
    steps += moves.items()
    if sync:
        for staged in moves:
            _flush(staged)
    started = 0
    try:
        for source, target in steps:
            started += 1
            source.replace(target)
    except BaseException:
        # A lone rename is atomic, and undoing it would lose the file that it replaced.
        for source, target in reversed(steps[:started] if len(steps) > 1 else []):
            if not os.path.lexists(source):
                target.replace(source)
        raise
    if sync:
        _flush(steps[-1][1].parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
