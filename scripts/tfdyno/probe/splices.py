"""Changes to the user's source. All that they do not touch stays as it is, with its comments."""

from __future__ import annotations

import ast
import difflib
import linecache
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, count, product
from pathlib import Path
from typing import Union

from tfdyno.probe import notebooks

Located = Union[ast.expr, ast.stmt, ast.keyword]
_IMPORTS_TENSORFLOW = re.compile(r"^import ([\w., ]+, *)?tensorflow as tf\b", re.MULTILINE)


@dataclass(frozen=True)
class Splice:
    """Replaces the bytes of a file from `start` up to `end`."""

    file: str
    start: int
    end: int
    text: str

    def overlaps(self, other: Splice) -> bool:
        return self.file == other.file and self.start < other.end and other.start < self.end


def clash(ours: Iterable[Splice], theirs: Iterable[Splice]) -> bool:
    return any(a != b and a.overlaps(b) for a, b in product(ours, theirs))


@cache
def source_of(file: str) -> bytes:
    """The file or cell in UTF-8 with plain line ends, which is what Python's columns count."""
    linecache.checkcache(file)
    notebook, cell = notebooks.file_and_cell(file)
    text = "".join(linecache.getlines(file))
    return (text or notebooks.cells(Path(notebook))[file] if cell else text).encode()


@cache
def tree_of(file: str) -> ast.Module:
    return ast.parse(source_of(file).decode())


@cache
def _line_starts(file: str) -> list[int]:
    return [0, *accumulate(map(len, source_of(file).splitlines(keepends=True)))]


def span(file: str, node: Located) -> tuple[int, int]:
    starts = _line_starts(file)
    end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
    return starts[node.lineno - 1] + node.col_offset, end


def text_of(file: str, node: Located) -> str:
    return source_of(file)[slice(*span(file, node))].decode()


def around(file: str, inner: ast.AST) -> list[ast.AST]:
    """The nodes that hold this one, from the innermost to the module."""
    parents = {c: node for node in ast.walk(tree_of(file)) for c in ast.iter_child_nodes(node)}
    found = [inner]
    while found[-1] in parents:
        found.append(parents[found[-1]])
    return found[1:]


def first_line(statement: ast.stmt) -> int:
    return min(part.lineno for part in (statement, *getattr(statement, "decorator_list", ())))


def indent_of(file: str, line: int) -> str:
    text = source_of(file)[_line_starts(file)[line - 1] :]
    return text[: len(text) - len(text.lstrip(b" \t"))].decode()


def unused_name(file: str, wish: str) -> str:
    words = set(re.findall(r"\w+", source_of(file).decode()))
    names = (wish if number == 1 else f"{wish}_{number}" for number in count(1))
    return next(name for name in names if name not in words)


def replaced(file: str, node: Located, text: str) -> Splice:
    return Splice(file, *span(file, node), text)


def inserted(file: str, line: int, statements: Sequence[str]) -> Splice:
    """Inserts lines before that line, indented as it is."""
    indent, start = indent_of(file, line), _line_starts(file)[line - 1]
    return Splice(file, start, start, "".join(f"{indent * bool(s)}{s}\n" for s in statements))


def whole_lines(file: str, first: ast.stmt, last: ast.stmt) -> Splice:
    """The lines of these statements and of those between. Its text is what they now read."""
    start, end = (_line_starts(file)[n] for n in (first_line(first) - 1, last.end_lineno or 0))
    return Splice(file, start, end, source_of(file)[start:end].decode())


def _imports_for(file: str, splices: Sequence[Splice]) -> Iterator[Splice]:
    """TensorFlow's, if they need it. It comes late, since variables may have to be set first."""
    body = tree_of(file).body
    needing = [splice.start for splice in splices if re.search(r"(?<![\w.])tf\.", splice.text)]
    notebook, cell = notebooks.file_and_cell(file)
    texts = notebooks.cells(Path(notebook)).values() if cell else map(ast.unparse, body)
    if needing and not any(map(_IMPORTS_TENSORFLOW.search, texts)):
        before = [s for s in body if _line_starts(file)[first_line(s) - 1] <= min(needing)]
        imports = [s for s in before if isinstance(s, (ast.Import, ast.ImportFrom))]
        line = imports[-1].end_lineno if imports else first_line(before[-1]) - 1
        start = _line_starts(file)[line or 0]
        yield Splice(file, start, start, "import tensorflow as tf\n")


def edited(file: str, splices: Iterable[Splice]) -> list[str]:
    """The file's lines afterwards. Of splices at one place, the earlier comes first."""
    source, own = source_of(file), list(dict.fromkeys(s for s in splices if s.file == file))
    for splice in sorted([*_imports_for(file, own), *own], key=lambda s: (s.start, s.end))[::-1]:
        source = source[: splice.start] + splice.text.encode() + source[splice.end :]
    # Taking a call out can leave `data = data`, or a line of blanks in a chain. Its comment stays.
    idle = re.compile(r"(\s*)(?:(\w+) = \2\s*)?(#.*)?")
    before, lines = set(source_of(file).decode().split("\n")), []
    for line in source.decode().split("\n"):
        if not (line and line not in before and (found := idle.fullmatch(line))):
            lines.append(line)
        elif found[3]:
            lines.append(found[1] + found[3])
    return lines


def applied(splices: Sequence[Splice]) -> dict[str, str]:
    """The new text of each file that they change."""
    return {file: "\n".join(edited(file, splices)) for file in sorted({s.file for s in splices})}


def changes(file: str, text: str) -> Iterator[tuple[slice, list[str]]]:
    """Which lines of the file give way to which, if it is to read like this."""
    old, new = source_of(file).decode().split("\n"), text.split("\n")
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if kind != "equal":
            yield slice(a, b), new[c:d]


def as_diff(splices: Sequence[Splice]) -> str:
    """Each line to remove or add, with its number as the file stands."""
    shown = []
    for file, text in applied(splices).items():
        old = source_of(file).decode().split("\n")
        for gone, added in changes(file, text):
            shown += [f"@@ {Path(file).name} line {gone.start + 1}"]
            shown += [*(f"-{line}" for line in old[gone]), *(f"+{line}" for line in added)]
    return "\n".join(shown)
