"""What several fixes ask of the user's source."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tfdyno.explain.cases import NOT_APPLICABLE
from tfdyno.probe import rewriting
from tfdyno.probe.splices import tree_of
from tfdyno.util.errors import Skipped

WORTH_IT = 0.08  # of the script's time
_Node = TypeVar("_Node", bound=ast.AST)


def not_applicable(reason: str) -> Skipped:
    return Skipped(reason, NOT_APPLICABLE)


def within(nodes: Iterable[ast.AST], kind: type[_Node]) -> Iterator[_Node]:
    return (part for node in nodes for part in ast.walk(node) if isinstance(part, kind))


def everywhere(kind: type[_Node]) -> Iterator[tuple[str, _Node]]:
    """In all files of the user's that have run, each with its file."""
    return ((file, node) for file in rewriting.SOURCES for node in within([tree_of(file)], kind))


def name_of(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else getattr(call.func, "attr", "")


def root_of(node: ast.AST) -> str:
    """The variable with which something such as `a.b[0].c()` begins."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def names(nodes: Iterable[ast.AST], use: type[ast.expr_context]) -> list[str]:
    """In the order of the text, and each once."""
    found = sorted(within(nodes, ast.Name), key=lambda name: (name.lineno, name.col_offset))
    return list(dict.fromkeys(name.id for name in found if isinstance(name.ctx, use)))


def changed_objects(nodes: Iterable[ast.AST]) -> list[ast.Attribute | ast.Subscript]:
    """The attributes and items that are assigned."""
    parts = (p for p in within(nodes, ast.AST) if isinstance(p, (ast.Attribute, ast.Subscript)))
    return [part for part in parts if not isinstance(part.ctx, ast.Load)]


def reached_from(nodes: Iterable[ast.AST], among: Iterable[ast.FunctionDef]) -> list[ast.AST]:
    """These, and the functions that they may call, going by names."""
    found, functions = list(nodes), list(among)
    for node in found:  # it grows meanwhile
        called = set(map(name_of, within([node], ast.Call)))
        found += [f for f in functions if f.name in called and f not in found]
    return found
