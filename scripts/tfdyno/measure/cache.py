"""What a worker need not work out again, because an earlier round's worker did."""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from tfdyno.util.errors import TfdynoError
from tfdyno.util.files import digest, lock, read_checked, scratch_folder, write_checked

FOLDER_VARIABLE = "TFDYNO_WORKER_CACHE"
_Json = TypeVar("_Json")


class DiedBefore(TfdynoError):
    """An earlier worker died in what this one was to begin."""


def cached(key: object, compute: Callable[[], _Json]) -> _Json:
    """The value of `compute`, from the first worker that needed it. Key and value must be JSON.

    It is for a right answer or a decision, and never for a timing that is reported.
    """
    if FOLDER_VARIABLE not in os.environ:
        return compute()
    path = Path(os.environ[FOLDER_VARIABLE], digest(key))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("a") as guard:
        lock(
            guard.fileno(), wait=True
        )  # the workers of a group make their last checks at the same time
        try:
            if not (stored := read_checked(path)):
                stored = {"value": json.dumps(compute())}  # as text, since it may be NaN
                write_checked(path, stored)
        finally:
            with suppress(OSError):  # closing would not do, if `compute` has forked
                fcntl.flock(guard, fcntl.LOCK_UN)
    return json.loads(stored["value"])


def known(key: object) -> object:
    """What `cached` has for this key, or None if no worker has computed it yet."""
    folder = os.environ.get(FOLDER_VARIABLE)
    stored = read_checked(Path(folder, digest(key))) if folder else None
    return json.loads(stored["value"]) if stored else None


def shared_folder(default_parent: Path) -> Path:
    """For files that later rounds need too. It is removed after the last one."""
    return Path(os.environ.get(FOLDER_VARIABLE) or scratch_folder(default_parent))


@contextmanager
def attempt(name: str) -> Iterator[None]:
    """Refuses to begin what an earlier worker began and died in."""
    if FOLDER_VARIABLE not in os.environ:
        yield
        return
    path = Path(os.environ[FOLDER_VARIABLE], digest(["attempt", name]))
    if path.exists():
        raise DiedBefore(f"{name} hung or crashed while it was set up. Its other failure says how")
    write_checked(path, {})
    try:
        yield
    finally:
        path.unlink()
