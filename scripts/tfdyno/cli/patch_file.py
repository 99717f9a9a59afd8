"""The file of `tfdyno explain --patch`. Only an empty one, or a patch of tfdyno's, is replaced."""

import os
import shlex
from pathlib import Path

from tfdyno.cli.terminal import show
from tfdyno.explain.findings.explanation import Explanation
from tfdyno.explain.patch import Patch
from tfdyno.util import staging
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import digest_files, write_text

_MADE = ".tfdyno/patches"  # in the work directory: an empty file for each, named by its digest


def require_free(file: Path, directory: Path) -> None:
    file = file.expanduser()
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise BadRequest(f"--patch names {file}, whose folder is missing or read-only. Correct it.")
    is_plain = file.is_file() and not file.is_symlink()
    is_own = is_plain and (not file.stat().st_size or _mark_of(file, directory).exists())
    if os.path.lexists(file) and not is_own:
        raise BadRequest(
            f"--patch would replace {file}, which tfdyno did not make here. Name a new file, as in "
            "`tfdyno explain train.py --patch faster.patch`."
        )


def write(answer: Explanation, file: Path, directory: Path) -> str:
    """Returns the diff, which is empty if there is no patch."""
    file = file.expanduser()
    if not (answer.patch and (edits := answer.patch.change.edits)):
        if file.is_file() and file.stat().st_size:
            show(f"{file} is from an earlier run, and was left as it is.")
        return ""
    patch = Patch.of(edits)
    require_free(file, directory)
    with staging.staging_folder(file.parent, file.name) as folder:
        (staged := folder / file.name).write_bytes(patch.diff)
        write_text(_mark_of(staged, directory), "")
        staged.replace(file)
    words = ["git", "apply", str(file)]
    if patch.folder != Path.cwd().resolve():
        words = ["git", "-C", str(patch.folder), "apply", str(file.absolute())]
    show(f"patch: {shlex.join(words)}")
    return patch.diff.decode(errors="replace")


def _mark_of(file: Path, directory: Path) -> Path:
    return directory / _MADE / digest_files([file])
