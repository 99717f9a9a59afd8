"""Compiles the user's source so that `loops` can watch and shorten it. The lines stay as they are.

    for x in data:                      with __tfdyno__.Loop(0) as _tfdyno_0:
        train(x)                            for x in _tfdyno_0.over(data):
        if step % 100 == 0:                     train(x)
            save()                              if __tfdyno__.remainder(1, step, 100, 0) == 0:
                                                    with __tfdyno__.branch(1):
                                                        save()

AutoGraph reads a function's source text, so it never sees any of this.
"""

from __future__ import annotations

import ast
import builtins
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeVar

NAME = "__tfdyno__"  # of the module `loops`, among the built-in names
# Calls that cannot reach a model. A loop with no others stays as it is, and so as fast.
_PLAIN_FUNCTIONS = set(vars(builtins)) - {"next"}
_PLAIN_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)} - {"update"}
_PLAIN_MODULES = {"np", "numpy", "math", "os", "re", "random", "pd", "cv2", "time", "json", "plt"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_Node = TypeVar("_Node", bound=ast.AST)


@dataclass
class Place:
    """A loop or a branch in the user's source."""

    file: str
    line: int
    may_end_early: bool = False  # other than by a counter
    branches: list[int] = field(default_factory=list)


PLACES: list[Place] = []
SOURCES: dict[str, str] = {}  # all that has run, by file or cell
REPLACED: dict[str, str] = {}  # what is to run in the place of those


def compiled(source: str, file: str) -> CodeType:
    source = SOURCES[file] = REPLACED.get(file, source)
    lines = [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[file] = len(source), None, lines, file
    tree = _Rewriter(file).visit(ast.parse(source, file))
    return compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)


def _within(nodes: Iterable[ast.AST], without: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, without):
            yield from _within(ast.iter_child_nodes(node), without)


def _may_work(nodes: Iterable[ast.AST]) -> bool:
    names = (ast.unparse(n.func).split(".") for n in _within(nodes) if isinstance(n, ast.Call))
    return any(
        name[0] not in _PLAIN_MODULES
        and name[-1] not in (_PLAIN_METHODS if name[1:] else _PLAIN_FUNCTIONS)
        for name in names
    )


def _call(function: str, like: ast.AST, *arguments: Any) -> ast.Call:
    owner, _, name = function.rpartition(".")
    given = [a if isinstance(a, ast.AST) else ast.Constant(a) for a in arguments]
    method = ast.Attribute(ast.Name(owner or NAME, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(method, given, []), like)  # type: ignore[arg-type]


def _with(context: ast.Call, body: list[ast.stmt], name: str = "") -> ast.With:
    item = ast.withitem(context, ast.Name(name, ast.Store()) if name else None)
    return ast.copy_location(ast.With([item], body), context)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file = file
        self._around: list[Place | None] = []  # the loops, with None for a callback's method

    def _new_place(self, node: ast.stmt | ast.expr) -> int:
        PLACES.append(Place(self._file, node.lineno))
        return len(PLACES) - 1

    def _visit_inside(self, node: _Node, around: list[Place | None]) -> _Node:
        before, self._around = self._around, around
        self.generic_visit(node)
        self._around = before
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return self._visit_inside(node, [None] * node.name.startswith("on_"))

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        hands_over = (ast.Yield, ast.YieldFrom, ast.Await)
        if not _may_work(node.body) or any(isinstance(n, hands_over) for n in _within([node])):
            return self.generic_visit(node)
        number = self._new_place(node)
        place, name = PLACES[number], f"_tfdyno_{number}"
        exits = list(_exits(node))
        counted = [_count(test, stays, node, name) for test, stays in exits]
        place.may_end_early = not all(counted)
        self._visit_inside(node, [*self._around, place])
        if isinstance(node, ast.For):
            node.iter = _call(f"{name}.over", node.iter, node.iter)
        else:
            again = _call(f"{name}.again", node.test)
            node.test = ast.copy_location(ast.BoolOp(ast.And(), [again, node.test]), node.test)
        return _with(_call("Loop", node, number), [node], name)

    visit_While = visit_For

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        first = node.generators[0]
        self.generic_visit(node)
        if first.is_async or not _may_work([node.elt]):
            return node
        number = self._new_place(node)
        first.iter = _call("each", first.iter, number, first.iter)
        return _call("padded", node, number, node)

    visit_GeneratorExp = visit_ListComp

    def visit_If(self, node: ast.If) -> ast.AST:
        is_watched = self._around and _may_work(node.body)
        self.generic_visit(node)
        if is_watched:
            number = self._new_place(node)
            for place in filter(None, self._around[-1:]):
                place.branches.append(number)
            node.test = _periodic(node.test, number)
            node.body = [_with(_call("branch", node.body[0], number), node.body)]
        return node


def _periodic(test: ast.expr, number: int) -> ast.expr:
    """With each `a % b == c` that it needs handed to `remainder`."""

    def watched(node: ast.expr, wanted: ast.expr) -> ast.expr:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            return _call("remainder", node, number, node.left, node.right, wanted)
        return node

    if isinstance(test, ast.BoolOp):
        test.values = [_periodic(value, number) for value in test.values]
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test.operand = watched(test.operand, ast.Constant(0))
    elif isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
        is_plain = not any(isinstance(part, ast.Call) for part in ast.walk(test.comparators[0]))
        test.left = watched(test.left, test.comparators[0]) if is_plain else test.left
    return test


def _exits(loop: ast.For | ast.While) -> Iterator[tuple[ast.expr | None, bool]]:
    """Each test that can end the loop, and whether the loop stays while it holds."""
    if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
        is_and = isinstance(loop.test, ast.BoolOp) and isinstance(loop.test.op, ast.And)
        yield from ((test, True) for test in (vars(loop.test)["values"] if is_and else [loop.test]))
    for statement in loop.body:
        parts = _within([statement], (*_SCOPES, ast.For, ast.While))
        if any(isinstance(part, (ast.Break, ast.Return)) for part in parts):
            is_plain = isinstance(statement, ast.If) and isinstance(
                statement.body[-1], (ast.Break, ast.Return)
            )
            yield vars(statement)["test"] if is_plain else None, False


def _count(test: ast.expr | None, stays: bool, loop: ast.For | ast.While, name: str) -> bool:
    """Lets the loop see both sides of a test such as `step < steps`, if it is one of a counter."""
    if not (isinstance(test, ast.Compare) and len(test.ops) == 1):
        return False
    # A counter that is set again, such as one of patience, says nothing of the end.
    targets = (
        t for node in _within(loop.body) if isinstance(node, ast.Assign) for t in node.targets
    )
    assigned = {ast.unparse(part) for part in _within(targets) if isinstance(part, ast.expr)}
    if assigned & {ast.unparse(part) for part in _within([test]) if isinstance(part, ast.expr)}:
        return False
    is_one_more = isinstance(test.ops[0], (ast.LtE, ast.GtE) if stays else (ast.Lt, ast.Gt))
    test.left = _call(f"{name}.left", test.left, test.left)
    right = test.comparators[0]
    test.comparators[0] = _call(f"{name}.right", right, right, test.lineno, is_one_more, stays)
    return True
