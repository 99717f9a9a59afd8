"""Makes the worker's private copy of a clone look as if another revision were checked out.

So every way to the project leads to that revision: relative and absolute paths, and an editable
install. Files that git does not track stay where they are.
"""

from __future__ import annotations

import importlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tfdyno.probe import containment, imports
from tfdyno.training.own_code import is_installed
from tfdyno.util.errors import BadRequest

VARIABLE = "TFDYNO_SCRIPT_REVISION"  # names the file that `Revision.save` wrote


@dataclass(frozen=True)
class Revision:
    clone: str
    files: str = ""  # the folder into which those that differ were unpacked
    changed: Sequence[str] = ()  # within the clone. One that is not in `files` is to be absent

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    def content_of(self, file: Path) -> Path:
        """Where the caller can read a file of the clone as this revision has it."""
        name = os.path.relpath(file.resolve(), self.clone)
        return Path(self.files, name) if name in self.changed else file


def check_out() -> None:
    if not (revision := _asked_for()):
        return
    clone = Path(revision.clone)
    if not containment.current.is_private(clone):
        raise BadRequest(f"{clone} cannot be given a private copy. Move the clone elsewhere")
    for name in revision.changed:  # all first, since a folder may have become a file
        with suppress(FileNotFoundError, NotADirectoryError):
            (clone / name).unlink()
    for name in revision.changed:
        source, target = Path(revision.files, name), clone / name
        if source.is_symlink() or source.is_file():
            if target.is_dir():
                shutil.rmtree(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target, follow_symlinks=False)
    for folder in sorted({p for name in revision.changed for p in Path(name).parents})[:0:-1]:
        with suppress(OSError):  # an empty one would still be imported as a package
            (clone / folder).rmdir()
    importlib.invalidate_caches()
    import_from_clone()


def import_from_clone() -> None:
    """A child of the script needs only this."""
    if revision := _asked_for():
        projects = dict(_installed_from(Path(revision.clone)))
        imports.relocate_with(partial(_in_revision, projects))


def _asked_for() -> Revision | None:
    path = os.environ.get(VARIABLE)
    return Revision(**json.loads(Path(path).read_text())) if path else None


def _installed_from(clone: Path) -> Iterator[tuple[str, Path]]:
    """Each top-level module that pip installed from the clone, with its project's folder."""
    for package in metadata.distributions():
        address = urlsplit(json.loads(package.read_text("direct_url.json") or "{}").get("url", ""))
        folder = Path(unquote(address.path))
        if address.scheme == "file" and folder.resolve().is_relative_to(clone):
            names = (package.read_text("top_level.txt") or "").split()
            for name in names or {Path(file.parts[0]).stem for file in package.files or ()}:
                yield name, folder


def _in_revision(
    projects: Mapping[str, Path], name: str, path: Sequence[str] | None, found: ModuleSpec | None
) -> ModuleSpec | None:
    """The module to import in place of the one that Python has `found`."""
    origin = found.origin if found and found.has_location else None
    if name in projects and (not origin or is_installed(origin)):  # or the layout was another
        folders = [_private(str(projects[name] / inner)) for inner in ("src", "")]
        if (own := PathFinder.find_spec(name, folders)) and own.has_location:
            return own
    if (found and not origin) or (origin and is_installed(origin)):
        return found
    # Without an overlay the copy lies elsewhere, and Python's own search does not look there.
    usual = list(sys.path if path is None else path)
    if (private := list(map(_private, usual))) != usual and (
        own := PathFinder.find_spec(name, private)
    ):
        return own
    if not origin or (moved := _private(origin)) == origin:
        return found
    return spec_from_file_location(name, moved) if Path(moved).exists() else None


@cache
def _private(path: str) -> str:
    return containment.current.to_read(path)
