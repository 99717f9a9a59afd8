"""The fix that was measured, as a unified diff of the user's files."""

import codecs
import difflib
import io
import json
import os
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from tfdyno.explain.observations import Edits
from tfdyno.probe import notebooks, splices
from tfdyno.util.errors import TfdynoError
from tfdyno.util.files import digest


@dataclass(frozen=True)
class Patch:
    diff: bytes
    folder: Path  # in which it applies: the current one, if that holds the files

    @classmethod
    def of(cls, edits: Edits) -> "Patch":
        texts = splices.applied(edits.splices)
        if digest(texts) != edits.digest:
            raise TfdynoError(
                "no patch was made, since the script was edited meanwhile, or a line to change "
                "seems to hold a secret. Run it again, or make the change above by hand."
            )
        files: dict[Path, dict[str, str]] = {}
        for name, text in texts.items():
            files.setdefault(Path(notebooks.file_and_cell(name)[0]).resolve(), {})[name] = text
        folder = Path.cwd().resolve()
        if not all(file.is_relative_to(folder) for file in files):
            folder = Path(os.path.commonpath([file.parent for file in files]))
        pieces = (_diff(file, file.relative_to(folder), own) for file, own in files.items())
        return cls(b"".join(line for piece in pieces for line in piece), folder)


def _diff(file: Path, name: Path, texts: Mapping[str, str]) -> Iterator[bytes]:
    old = file.read_bytes()
    new = (_notebook if notebooks.is_notebook(file) else _script)(old, texts)
    # The tab ends a name that holds spaces.
    a, b = (os.fsencode(f"{side}/{name}" + "\t" * (" " in str(name))) for side in "ab")
    for line in difflib.diff_bytes(difflib.unified_diff, _lines(old), _lines(new), a, b):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _lines(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()


def _script(old: bytes, texts: Mapping[str, str]) -> bytes:
    """In the file's own encoding and line ends."""
    ((name, text),) = texts.items()
    encoding = tokenize.detect_encoding(io.BytesIO(old).readline)[0].removesuffix("-sig")
    mark, end = (
        codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8),
        "\r\n" if b"\r\n" in old else "\n",
    )
    lines = old.removeprefix(mark).splitlines(keepends=True)
    for gone, added in reversed(list(splices.changes(name, text))):
        lines[gone] = [f"{line}{end}".encode(encoding) for line in added]
    return mark + b"".join(lines)


def _notebook(old: bytes, texts: Mapping[str, str]) -> bytes:
    """Laid out as the file is, so that only the changed lines differ. Magic stays as it is."""
    content = json.loads(old)

    def written(indent: int | None, is_ascii: bool) -> bytes:
        text = json.dumps(content, indent=indent, ensure_ascii=is_ascii).encode()
        return (text + b"\n" * old.endswith(b"\n")).replace(
            b"\n", b"\r\n" if b"\r\n" in old else b"\n"
        )

    layouts = list(product((1, 2, 4, None), (False, True)))
    layout = next((layout for layout in layouts if written(*layout) == old), layouts[0])
    for name, text in texts.items():
        cell = content["cells"][(notebooks.file_and_cell(name)[1] or 0) - 1]
        lines = "".join(cell["source"]).split("\n")
        for gone, added in reversed(list(splices.changes(name, text))):
            lines[gone] = added
        source = "\n".join(lines)
        cell["source"] = (
            source if isinstance(cell["source"], str) else io.StringIO(source).readlines()
        )
    return written(*layout)
