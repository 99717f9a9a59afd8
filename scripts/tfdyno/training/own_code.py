"""Loads the user's code, and reports its errors with their cause and the user's own line."""

from __future__ import annotations

import linecache
import re
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tfdyno.util.errors import Skipped, TfdynoError, describe_error, is_out_of_memory, one_line

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_LONGEST_CAUSE = 500  # characters; Keras often names the shapes last
_BESIDE = "To use your own packages, install tfdyno beside them and add --no-conda"
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
# What Keras, AutoGraph and TensorFlow put around the cause.
_WRAPPING = re.compile(
    r"""\x1b\[\d+m
    | \{\{function_node[^}]*\}\}
    | Exception\ encountered\ when\ calling[^\n]*
    | (Call\ a|A)rguments\ received\ by.*
    | (\[\[|\[Op:).*
    | ^(in\ user\ code|Graph\ execution\ error|Traceback\ \(most\ recent\ call\ last\)):
    | ^Detected\ at\ node[^\n]* | ^<stack\ traces\ unavailable>
    | Error\ in\ user-defined\ function\ passed\ to[^\n]*?\ with\ iterator:\ \S+
    | ^(?P<indent>\ +)File\ "[^\n]*(\n(?P=indent)\ +[^\n]*)*""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


def names_in(path: Path) -> dict[str, Any]:
    """Runs a file as an import would, but leaves no `__pycache__`. Returns its globals."""
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # for the modules beside it
    sys.dont_write_bytecode = True
    return runpy.run_path(str(path), run_name=path.stem)


def load(source: str) -> Callable[..., Any]:
    """The function that `source` names, as `file.py:function`."""
    path, _, name = source.rpartition(":")
    function = names_in(Path(path)).get(name)
    if not callable(function):
        raise TfdynoError(f"{path} has no function {name}. Correct the name in the config")
    return function


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


@cache
def is_own(file: str) -> bool:
    """Whether the user wrote this source file, rather than a library."""
    path = Path(file)
    is_library = is_installed(file) or any(map(path.is_relative_to, _LIBRARIES))
    is_source = path.is_file() or ".ipynb cell " in path.name.lower()
    return is_source and not is_library and not path.name.startswith("__autograph")


@contextmanager
def blaming(source: str | None, for_a_package: str = _BESIDE) -> Iterator[None]:
    """Reports an error in the `with` body as raised by `source`, unless that is None.

    `for_a_package` says what to do about one that is missing.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        if source is None or isinstance(error, (TfdynoError, Skipped)):
            raise
        if is_out_of_memory(error):
            raise TfdynoError(describe_error(error)) from error
        fix = f". {for_a_package}" * isinstance(error, ModuleNotFoundError)
        raise TfdynoError(f"{Path(source).name} raised {described(error)}{fix}") from error


def described(error: BaseException) -> str:
    """The error's cause without the libraries' wrapping, and the user's line that raised it."""
    lines = dict.fromkeys(line.strip() for line in _WRAPPING.sub("", str(error)).splitlines())
    cause = one_line(" ".join(lines), _LONGEST_CAUSE) or "no message"
    name = type(error).__name__
    # An error from inside a graph starts with the name of the one that the user's code raised.
    text = cause if re.match(r"\w+(Error|Exception): ", cause) else f"{name}: {cause}"
    if place := _own_place(error):
        file, line = place
        statement = one_line(linecache.getline(file, line))
        text = f"{text.rstrip('.')}, at {Path(file).name} line {line}: `{statement}`"
    return text


def _own_place(error: BaseException) -> tuple[str, int] | None:
    """The user's innermost file and line. For an error in a graph, only the message has it."""
    places = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
    places += [(file, int(line)) for file, line in _FRAME.findall(str(error))]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 0))
    return next((place for place in reversed(places) if is_own(place[0])), None)
