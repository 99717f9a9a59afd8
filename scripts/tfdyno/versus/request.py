"""What `--base` and `--new` ask for."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfdyno.machine.hardware import usable_cores
from tfdyno.util.errors import BadRequest
from tfdyno.util.redaction import redacted

_KEYS = "env.NAME, cores, python, pip or rev"


@dataclass
class Request:
    """One of the two setups, as the user describes it."""

    name: str  # base or new
    words: Sequence[str] = ()  # as typed
    variables: dict[str, str] = field(default_factory=dict)
    cores: int | None = None
    python: str | None = None
    requirements: list[str] = field(default_factory=list)
    revision: str | None = None  # without one, the working tree

    @property
    def in_words(self) -> str:
        return shlex.join(map(redacted, self.words)) or "as it is"


def read(name: str, words: Sequence[str]) -> Request:
    request, seen = Request(name, [word for word in words if word.strip()]), set()
    for word in request.words:
        key, equals, value = word.partition("=")
        key, option = key.strip(), f"--{name} {word}"
        variable = re.fullmatch(r"env\.([A-Za-z_]\w*)", key, re.ASCII | re.IGNORECASE)
        key = f"env.{variable[1]}" if variable else key.lower()
        if not equals or not (variable or key in ("cores", "python", "pip", "rev")):
            hint = f" For a variable, write env.{word}." if equals and word[0].isupper() else ""
            raise BadRequest(f"{option} is not KEY=VALUE with a key of {_KEYS}.{hint}")
        if key in seen and key != "pip":
            raise BadRequest(f"--{name} has {key} twice. Keep one.")
        seen.add(key)
        if variable:
            request.variables[variable[1]] = value
        elif key == "cores":
            request.cores = _cores(value.strip(), option)
        elif key == "python":
            request.python = _interpreter(value, option)
        elif key == "rev":
            request.revision = value.strip()
            if not request.revision:
                raise BadRequest(f"{option}: name a branch, a tag or a commit, as in rev=main.")
        else:
            request.requirements += _requirements(value, option)
    return request


def _cores(value: str, option: str) -> int:
    if not (re.fullmatch("[0-9]{1,9}", value) and 1 <= int(value) <= usable_cores()):
        raise BadRequest(f"{option}: give a number from 1 to {usable_cores()}, the usable cores.")
    return int(value)


def _interpreter(value: str, option: str) -> str:
    """Not resolved, since a virtual environment's Python is a link to another."""
    path = Path(value).expanduser()
    found = value and (
        shutil.which(path / "bin/python") or shutil.which(path) or shutil.which(value)
    )
    if not found:
        raise BadRequest(f"{option}: there is no such program. Name a Python or its environment.")
    return str(Path(found).absolute())


def _requirements(value: str, option: str) -> list[str]:
    try:
        words = shlex.split(re.sub(r"\s*([<>=!~]=|[<>,])\s*", r"\1", value))
    except ValueError:
        words = []
    if not words or any(word.startswith("-") for word in words):
        raise BadRequest(f"{option}: give requirements and no options, as in pip='keras==3.10.*'.")
    return [
        str(Path(word).absolute()) if "/" in word and Path(word).exists() else word
        for word in words
    ]
