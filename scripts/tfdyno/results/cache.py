"""Keeps what was computed from each run file of a history, since reading them all is slow."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from tfdyno.results import history
from tfdyno.results.runs import Run
from tfdyno.util.files import digest_files
from tfdyno.util.installation import LIBRARY

FOLDER = ".tfdyno/history"
_Value = TypeVar("_Value")
_Other = TypeVar("_Other")


@dataclass(frozen=True)
class Cache(Generic[_Value]):
    """An entry is named by the content of its run file and the code, so it cannot be stale."""

    name: str
    kind: type[_Value]
    compute: Callable[[Run], _Value]
    further_code: tuple[Path, ...] = ()  # folders outside tfdyno on which `compute` depends

    def values(
        self,
        files: Iterable[Path],
        unreadable: list[str],
        kept_in: Path | None = None,
        also: "Cache[_Other] | None" = None,
    ) -> Iterator[tuple[Path, _Value]]:
        """Adds to `unreadable` why a file was left out.

        Only the work directory `kept_in` is written to. It keeps the entries of these files alone.
        A file that has to be read gets its entry in `also` too, which saves reading it again.
        """
        used = set()
        for path in files:
            entry = self._folder(kept_in or path.parent.parent) / _digest_of(path)
            used.add(entry)
            if (value := self._read(entry)) is not None:
                yield path, value
                continue
            for _, run in history.readable([path], unreadable):
                yield path, (value := self.compute(run))
                if kept_in:
                    _write(entry, value)
                if kept_in and also:
                    _write(also._folder(kept_in) / entry.name, also.compute(run))
        if kept_in:
            folder = self._folder(kept_in)
            for of_other_code in set(folder.parent.glob("*")) - {folder}:
                shutil.rmtree(of_other_code, ignore_errors=True)
            for entry in set(folder.glob("*")) - used:
                entry.unlink(missing_ok=True)

    def _folder(self, directory: Path) -> Path:
        return directory / FOLDER / self.name / _code_digest(LIBRARY, *self.further_code)

    def _read(self, entry: Path) -> _Value | None:
        with suppress(OSError, ValueError, zlib.error):  # such as one that a kill cut short
            return msgspec.convert(json.loads(zlib.decompress(entry.read_bytes())), self.kind)
        return None


def _write(entry: Path, value: object) -> None:
    with suppress(OSError):  # a full disk only makes the next run slower
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(zlib.compress(json.dumps(msgspec.to_builtins(value)).encode(), 1))


def _digest_of(path: Path) -> str:
    try:
        return digest_files([path])
    except OSError:  # loading it will say why
        return "unreadable"


@cache
def _code_digest(*folders: Path) -> str:
    return digest_files(path for folder in folders for path in sorted(folder.rglob("*.py")))
