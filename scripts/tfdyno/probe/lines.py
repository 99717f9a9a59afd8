"""Where the user's code made a call, and how that line reads once it is changed."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, takewhile
from pathlib import Path
from types import CodeType, FrameType

from tfdyno.probe.splices import Splice, inserted, source_of, span, tree_of
from tfdyno.training.own_code import is_own


@dataclass(frozen=True)
class Site:
    """A call in the user's code. It may be of a library, which then made the one that was seen."""

    file: str
    first_line: int
    end: tuple[int, int]  # line and column

    @classmethod
    def of_caller(cls, outside: object = None) -> Site | None:
        """The user's innermost call that led here, and is not in the constructor of `outside`."""
        frames = own_frames(sys._getframe(1))
        frame = next((f for f in frames if outside is None or not _constructs(f, outside)), None)
        return frame and _site_at(
            frame.f_code, frame.f_code.co_filename, frame.f_lasti, frame.f_lineno
        )

    @classmethod
    def of(cls, file: str, call: ast.Call) -> Site:
        return cls(file, call.lineno, (call.end_lineno or 0, call.end_col_offset or 0))

    @cached_property
    def call(self) -> ast.Call | None:
        calls = (node for node in ast.walk(tree_of(self.file)) if isinstance(node, ast.Call))
        return next((c for c in calls if (c.end_lineno, c.end_col_offset) == self.end), None)

    @property
    def line(self) -> int:
        """The line of the call. In a chain of calls, it is the one with this call's name."""
        return (self.call and self.call.func.end_lineno) or self.first_line

    @property
    def callee(self) -> str:
        return ast.unparse(self.call.func).rpartition(".")[2] if self.call else ""

    @property
    def statement(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{Path(self.file).name} line {self.line}"

    def argument(self, name: str, position: int | None = None) -> ast.expr | None:
        """As the call writes it."""
        if not self.call:
            return None
        plain = list(takewhile(lambda node: not isinstance(node, ast.Starred), self.call.args))
        by_position = plain[position : position + 1] if position is not None else []
        return next(
            iter([k.value for k in self.call.keywords if k.arg == name] + by_position), None
        )

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return span(self.file, node)

    def followed_by(self, text: str) -> list[Splice]:
        if not self.call:
            return []
        end = self._span(self.call)[1]
        return [Splice(self.file, end, end, text)]

    def preceded_by(self, statements: Sequence[str]) -> list[Splice]:
        """Inserts lines before the statement that holds this call."""
        around = (
            node.lineno
            for node in ast.walk(tree_of(self.file))
            if isinstance(node, ast.stmt) and node.lineno <= self.line <= (node.end_lineno or 0)
        )
        return [inserted(self.file, max(around), statements)]

    def renamed(self, name: str) -> list[Splice]:
        if not self.call:
            return []
        end = self._span(self.call.func)[1]
        return [Splice(self.file, end - len(self.callee), end, name)]

    def with_arguments(self, values: Mapping[str, str], order: Sequence[str] = ()) -> list[Splice]:
        """`order` names the parameters that the call may have given by position."""
        if not (call := self.call):
            return []
        given: dict[str | None, ast.expr] = dict(zip(order, call.args))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        splices = [
            Splice(self.file, *self._span(given[name]), text)
            for name, text in values.items()
            if name in given
        ]
        if added := ", ".join(f"{k}={text}" for k, text in values.items() if k not in given):
            closing = self._span(call)[1] - 1
            ends = [self._span(node)[1] for node in (*call.args, *(k.value for k in call.keywords))]
            at = max(ends, default=closing)
            # An argument's own brackets lie outside its span.
            at += re.sub(rb"#.*", _blanks, source_of(self.file)[at:closing]).rfind(b")") + 1
            splices.append(Splice(self.file, at, at, f", {added}" if ends else added))
        return splices

    def cut_out(self) -> Splice | None:
        """Removes a method's call from its chain. The splice's text is what was removed."""
        if not (self.call and isinstance(self.call.func, ast.Attribute)):
            return None
        source, end = source_of(self.file), self._span(self.call)[1]
        start = source.rindex(b".", 0, self._span(self.call.func)[1])
        return Splice(self.file, start, end, source[start:end].decode())

    def shares_function_with(self, other: Site) -> bool:
        return self.file == other.file and self._function() == other._function()

    def _function(self) -> int:
        around = (
            node.lineno
            for node in ast.walk(tree_of(self.file))
            if isinstance(node, ast.FunctionDef)
            and node.lineno <= self.line <= (node.end_lineno or 0)
        )
        return max(around, default=0)


def own_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Those of the user's code, from this one outwards."""
    while frame:
        if is_own(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def _constructs(frame: FrameType, thing: object) -> bool:
    return frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is thing


@cache
def _site_at(code: CodeType, file: str, offset: int, line: int) -> Site:
    if sys.version_info >= (3, 11):
        _, end_line, _, end_column = next(islice(code.co_positions(), offset // 2, None))
        return Site(file, line, (end_line or line, end_column or 0))
    # An older Python gives only the line. Its calls are made in the order in which they end.
    earlier, at = 0, 0
    for instruction in takewhile(lambda i: i.offset < offset, dis.get_instructions(code)):
        at = instruction.starts_line or at
        earlier += at == line and instruction.opname.startswith(("CALL_FUNCTION", "CALL_METHOD"))
    ends = sorted(
        (call.end_lineno or 0, call.end_col_offset or 0)
        for call, is_nested in _calls_in(tree_of(file))
        if is_nested == (code.co_name.startswith("<") and code.co_name != "<module>")
        if line == _line_of(call)
    )
    return Site(file, line, ends[earlier] if earlier < len(ends) else (line, 0))


def _calls_in(node: ast.AST, is_nested: bool = False) -> Iterator[tuple[ast.Call, bool]]:
    """Each call, and whether it is inside a lambda or a comprehension, which has its own code."""
    if isinstance(node, ast.Call):
        yield node, is_nested
    scopes = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
    for child in ast.iter_child_nodes(node):
        yield from _calls_in(child, is_nested or isinstance(node, scopes))


def _line_of(call: ast.Call) -> int | None:
    """Python 3.10 puts a plain call of a method at the method's name."""
    is_plain = not call.keywords and not any(isinstance(a, ast.Starred) for a in call.args)
    is_method = sys.version_info >= (3, 10) and isinstance(call.func, ast.Attribute) and is_plain
    return call.func.end_lineno if is_method else call.lineno


def definition(function: object) -> tuple[str, ast.FunctionDef | ast.Lambda] | None:
    """The file and the syntax of a function or of its code, if the user wrote it."""
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else function
    if not (isinstance(code, CodeType) and is_own(code.co_filename)):
        return None
    for node in ast.walk(tree_of(code.co_filename)):
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            if first == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name:
                return code.co_filename, node
    return None


def calls_in(function: object, callee: str) -> list[Site]:
    if not (found := definition(function)):
        return []
    calls = (node for node in ast.walk(found[1]) if isinstance(node, ast.Call))
    sites = (Site.of(found[0], call) for call in calls)
    return [site for site in sites if site.callee == callee]


def at_start_of(function: object, statement: str) -> list[Splice]:
    if not (found := definition(function)) or isinstance(node := found[1], ast.Lambda):
        return []
    first = node.body[bool(ast.get_docstring(node)) % len(node.body)].lineno
    return [inserted(found[0], first, [statement])] if first > node.lineno else []


def _blanks(found: re.Match[bytes]) -> bytes:
    return b" " * len(found[0])
