"""Loads a function that the config names as `file.py:function`."""

import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfdyno.errors import Skipped, TfdynoError, last_line


def load(source: str) -> Callable[..., Any]:
    path, _, name = source.rpartition(":")
    if str(Path(path).parent) not in sys.path:
        sys.path.append(str(Path(path).parent))  # for the modules beside it
    function = runpy.run_path(path, run_name=Path(path).stem).get(name)
    if not callable(function):
        raise TfdynoError(f"{path} has no function {name}. Correct the name in the config")
    return function


@contextmanager
def blaming(source: str | None) -> Iterator[None]:
    """Words an error as the user's own, if the code is theirs. The log has its traceback."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if source is None or isinstance(error, TfdynoError | Skipped):
            raise
        cause = last_line(error)
        raise TfdynoError(f"{Path(source).name} raised {type(error).__name__}: {cause}") from error
