"""Unpacks the files in which a git revision differs from the working tree. It only reads git."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tfdyno.probe.revision import Revision
from tfdyno.util.errors import BadRequest, last_line

# With any of these, git may write into .git even while it uses another index.
_READ_ONLY = ("core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")
_WHOLE_TREE = ("core.sparseCheckout=false", "index.sparse=false")
_ABSENT, _SUBMODULE = b":000000", b":160000"  # as modes in git's list of differences


def clone_of(folder: Path) -> Path:
    fix = "`rev` needs a script in a git clone"
    return Path(_text(_git(folder, "rev-parse", "--show-toplevel", fix=fix))).resolve()


def commit_of(clone: Path, name: str) -> str:
    asked = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
    try:
        return _text(_git(clone, *asked))
    except BadRequest:
        raise BadRequest(
            f"{clone} has no revision {name}. Correct its name, or fetch it. In a clone made for "
            "CI, a branch is often there only as origin/NAME, and only with the whole history."
        ) from None


def title_of(clone: Path, commit: str) -> str:
    return _text(_git(clone, "log", "-1", "--no-show-signature", "--format=%h %s", commit))


def unpack(clone: Path, commit: str, folder: Path) -> Revision:
    """Into `folder`, which must be new."""
    (files := folder / "files").mkdir(parents=True)
    changed = [str(path.relative_to(clone)) for path in _unpack(clone, commit, files, folder)]
    return Revision(str(clone), str(files), changed)


def _unpack(clone: Path, commit: str, files: Path, scratch: Path) -> Iterator[Path]:
    """Gives each path that differs. Unlike `git diff`, these commands never refresh the index."""
    fix = "Fetch that commit; for a submodule, run `git submodule update --init --recursive`"
    words = _git(clone, "diff-index", "-z", "--no-renames", commit, "--", fix=fix).split(b"\0")
    wanted = []
    for facts, name in zip(words[::2], words[1::2], strict=False):
        (mode, mode_now, content, *_), path = facts.split(), os.fsdecode(name)
        if mode == _SUBMODULE and (clone / path / ".git").exists():
            yield from _unpack(clone / path, content.decode(), files / path, scratch)
        elif _SUBMODULE not in (mode, b":" + mode_now):
            wanted += [name] * (mode != _ABSENT)
            yield clone / path
    index = scratch / "index"
    index.unlink(missing_ok=True)
    _git(clone, "read-tree", commit, index=index)
    names = b"".join(name + b"\0" for name in wanted)
    _git(clone, "checkout-index", "-z", "--stdin", f"--prefix={files}/", given=names, index=index)


def _git(
    folder: Path, *words: str, given: bytes = b"", index: Path | None = None, fix: str = ""
) -> bytes:
    settings = (*_READ_ONLY, *_WHOLE_TREE * bool(index))
    command = ["git", "-C", str(folder), *(w for s in settings for w in ("-c", s)), *words]
    variables = {"GIT_OPTIONAL_LOCKS": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        answer = subprocess.run(
            command, input=given, capture_output=True, env=os.environ | variables
        )
    except FileNotFoundError:
        raise BadRequest("`rev` needs git, which is not on the path. Install it.") from None
    if answer.returncode:
        said = last_line(os.fsdecode(answer.stderr))
        raise BadRequest(f"git failed in {folder} ({said}). {fix or 'Check the clone'}.")
    return answer.stdout


def _text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")
