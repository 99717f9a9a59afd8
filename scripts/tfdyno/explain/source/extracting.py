"""Moves some statements of a loop into a function, which gets what changes as its arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfdyno.explain.source import syntax
from tfdyno.probe import splices
from tfdyno.probe.splices import Splice
from tfdyno.util.errors import Skipped

_OF_ARRAYS = ("reshape", "astype")
_EVALUATED_FIRST = ("generators", "iter", "value")  # fields, which come later in the text


def as_function(file: str, block: Sequence[ast.stmt], name: str, decorator: str) -> list[Splice]:
    holders = splices.around(file, block[0])
    scope = next(node for node in holders if isinstance(node, (ast.FunctionDef, ast.Module)))
    before, changing = _home(block, holders, scope)
    lines = splices.whole_lines(file, block[0], block[-1])

    arguments: dict[str, str] = {}  # each with its parameter
    text, picks = lines.text.encode(), list(_picks(block, changing))
    for pick in picks:
        wish = f"{syntax.root_of(pick)}_batch" if isinstance(pick.value, ast.Name) else "batch"
        wish += f"_{len(arguments)}" * (wish in arguments.values() or wish == "batch")
        arguments.setdefault(splices.text_of(file, pick), splices.unused_name(file, wish))
    for pick in reversed(picks):
        start, end = (at - lines.start for at in splices.span(file, pick))
        text = text[:start] + arguments[splices.text_of(file, pick)].encode() + text[end:]
    given = [n for n in _read_first(block, set(picks)) if n in changing]
    arguments = dict(zip(given, given)) | arguments
    results = ", ".join(_results(block, given, scope, holders))

    indent = splices.indent_of(file, block[0].lineno)
    inner = (splices.indent_of(file, node.lineno) for node in syntax.within(block[:1], ast.stmt))
    step = max(list(inner)[:2], key=len).removeprefix(indent) or "    "
    body = [f"{step}{line.removeprefix(indent)}".rstrip() for line in text.decode().split("\n")]
    head = [decorator, f"def {name}({', '.join(arguments.values())}):"]
    tail = [f"{step}return {results}"] * bool(results) + [""] * (1 if before.col_offset else 2)
    call = f"{f'{results} = ' * bool(results)}{name}({', '.join(arguments)})"
    return [
        splices.inserted(file, splices.first_line(before), [*head, *body[:-1], *tail]),
        replace(lines, text=f"{indent}{call}\n"),
    ]


def _home(
    block: Sequence[ast.stmt], holders: Sequence[ast.AST], scope: ast.AST
) -> tuple[ast.stmt, set[str]]:
    """The statement before which the function goes, and the names that change after that.

    It is as far out as it can be, so that it is traced once, but once for each new model.
    """

    def assigned(*nodes: ast.AST) -> set[str]:
        return {*syntax.names(nodes, ast.Store)}

    called = (c for c in syntax.within(block, ast.Call) if syntax.name_of(c) not in _OF_ARRAYS)
    models = set(map(syntax.root_of, called)) - assigned(*block)
    home: ast.stmt | None = None
    for loop in holders[: holders.index(scope)]:
        if isinstance(loop, (ast.For, ast.While)):
            if home and models & assigned(loop):
                return home, assigned(home)
            home = loop
    functions = [node for node in holders if isinstance(node, ast.FunctionDef)]
    if (
        functions
        and isinstance(top := holders[-2], ast.stmt)
        and not (home and models & assigned(scope))
    ):
        inner = (node.name for node in syntax.within(functions, ast.FunctionDef))
        parameters = (argument.arg for argument in syntax.within(functions, ast.arg))
        return top, {*inner, *parameters} | assigned(*functions)
    if not home:
        raise Skipped("the step is in no loop")
    return home, assigned(home)


def _picks(nodes: Sequence[ast.AST], changing: set[str]) -> Iterator[ast.Subscript]:
    """Such as `x[at : at + 32]`, in the order of the text. The caller evaluates them."""
    own = {*syntax.names(nodes, ast.Store)}
    picks = [
        node
        for node in syntax.within(nodes, ast.Subscript)
        if changing & {*syntax.names([node.slice], ast.Load)}
        and own.isdisjoint(syntax.names([node], ast.Load))
    ]
    inside = {part for pick in picks for part in ast.walk(pick) if part is not pick}
    yield from sorted(set(picks) - inside, key=lambda node: (node.lineno, node.col_offset))


def _read_first(block: Sequence[ast.stmt], without: set[ast.AST]) -> list[str]:
    """The names that it reads before it has assigned them."""
    is_read: dict[str, bool] = {}

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            is_read.setdefault(node.target.id, True)
        if isinstance(node, ast.Name):
            is_read.setdefault(node.id, isinstance(node.ctx, ast.Load))
        for _, value in sorted(ast.iter_fields(node), key=lambda f: f[0] not in _EVALUATED_FIRST):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and child not in without:
                    visit(child)

    for statement in block:
        visit(statement)
    return list(filter(is_read.get, is_read))


def _results(
    block: Sequence[ast.stmt], given: Sequence[str], scope: ast.AST, holders: Sequence[ast.AST]
) -> list[str]:
    """What it assigns that other code, or its next pass, may read."""
    later = [node for node in vars(scope)["body"] if node.lineno > block[-1].lineno]
    readers = [scope] if isinstance(scope, ast.FunctionDef) else [holders[-2], *later]
    own = set(syntax.within(block, ast.Name))
    read = syntax.names((n for n in syntax.within(readers, ast.Name) if n not in own), ast.Load)
    tapes = syntax.names(syntax.within(block, ast.withitem), ast.Store)
    return [n for n in syntax.names(block, ast.Store) if n in (*read, *given) and n not in tapes]
