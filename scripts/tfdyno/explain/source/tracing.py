"""Whether a step does the same as a graph, in which its Python code runs only once.

This goes by names alone, and so errs on the side of no.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from tfdyno.explain.source import syntax
from tfdyno.probe import calls, notebooks, rewriting
from tfdyno.probe.ledger import Account
from tfdyno.probe.splices import around, tree_of

_LIBRARIES = ("tf", "tensorflow", "keras", "ops", "K")
_ONLY_IN_PYTHON = re.compile(
    r"(.*\.)?(random|rng|rnd|time|logging|logger|wandb)\.\w+|print|next|open|float|int"
    r"|.*\.(numpy|item|write|rand\w*|uniform|normal|integers|choice|permutation|beta)"
)
_GROWS = ("append", "extend", "add", "update", "pop")
_SETS_UP = ("__init__", "build", "compile")


def obstacle(block: Sequence[ast.stmt], tape: Account) -> str:
    """What these statements do that a graph would not repeat. Empty if there is nothing."""
    functions = [f for _, f in syntax.everywhere(ast.FunctionDef) if f.name not in _SETS_UP]
    layers = [function for function in functions if function.name in ("call", "__call__")]
    code = syntax.reached_from([*block, *layers], functions)
    if any(isinstance(node, (ast.Break, ast.Continue)) for node in syntax.within(block, ast.stmt)):
        return "decides how its loop goes on"
    if shared := _shared(code):
        return f"sets `{min(shared)}`"
    own = {*syntax.names(code, ast.Store), *_LIBRARIES}
    for call in syntax.within(code, ast.Call):
        name, root = ast.unparse(call.func), syntax.root_of(call)
        grows = "." in name and syntax.name_of(call) in _GROWS and root not in own
        if grows or (_ONLY_IN_PYTHON.fullmatch(name) and root not in _LIBRARIES):
            return f"calls `{name}`"
    for target in syntax.changed_objects(code):
        if syntax.root_of(target) not in own:
            return f"sets `{ast.unparse(target)}`"
    changing = _read_and_changed(code, tape, functions)
    return f"reads `{min(changing)}` anew" if changing else ""


def _read_and_changed(
    code: Sequence[ast.AST], tape: Account, functions: Sequence[ast.FunctionDef]
) -> set[str]:
    later, at_the_top = _after_the_first_step(tape, functions)
    changed = syntax.changed_objects(later)
    attributes = {node.attr for node in syntax.within(code, ast.Attribute)}
    if attributes & {"trainable_weights", "trainable_variables"}:
        attributes.add("trainable")
    # What the step's own loop changes becomes an argument, unless a function reads it as a global.
    holders = [
        node for node in (*code, *around(tape.file, code[0])) if isinstance(node, ast.FunctionDef)
    ]
    variables = {name for function in holders for name in _free_in(function)}
    containers = {syntax.root_of(node) for node in syntax.within(code, ast.Subscript)}
    return (
        attributes & set(map(_last_attribute, changed))
        | variables & {*syntax.names(at_the_top, ast.Store), *_shared(later)}
        | containers & {syntax.root_of(node) for node in changed if not _last_attribute(node)}
    )


def _last_attribute(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return getattr(node, "attr", "")


def _shared(code: Sequence[ast.AST]) -> set[str]:
    statements = syntax.within(code, ast.stmt)
    return {n for s in statements if isinstance(s, (ast.Global, ast.Nonlocal)) for n in s.names}


def _free_in(function: ast.FunctionDef) -> set[str]:
    parameters = (argument.arg for argument in syntax.within([function], ast.arg))
    return {*syntax.names([function], ast.Load)} - {
        *syntax.names([function], ast.Store),
        *parameters,
    }


def _after_the_first_step(
    tape: Account, functions: Sequence[ast.FunctionDef]
) -> tuple[list[ast.AST], list[ast.AST]]:
    """The code that may still run then, and the part of it that is in no function."""
    callers = calls.eager_tapes[tape]
    files = list(rewriting.SOURCES)
    cells = [f for f in files[files.index(callers[0][0]) + 1 :] if notebooks.file_and_cell(f)[1]]
    at_the_top: list[ast.AST] = list(map(tree_of, cells))
    later, once, repeats = list(at_the_top), [], False
    for file, line in callers:
        holding = [
            s
            for s in syntax.within([tree_of(file)], ast.stmt)
            if s.lineno <= line <= (s.end_lineno or 0)
        ]
        scope = next(
            (s for s in reversed(holding) if isinstance(s, ast.FunctionDef)), tree_of(file)
        )
        name = getattr(scope, "name", None)
        repeats |= len({c for c in syntax.within(later, ast.Call) if syntax.name_of(c) == name}) > 1
        own = list(_statements_of(scope))
        loops = [s for s in own if s in holding and isinstance(s, (ast.For, ast.While))]
        rest = [s for s in own if repeats or s.lineno >= line or s in loops or s is holding[-1]]
        later += rest
        at_the_top += rest * isinstance(scope, ast.Module)
        once += [scope] * (not repeats)
        repeats |= bool(loops)
    return syntax.reached_from(later, (f for f in functions if f not in once)), at_the_top


def _statements_of(holder: ast.AST) -> list[ast.stmt]:
    """At any depth, but not those of the functions and classes that it defines."""
    parts = [
        p
        for p in ast.iter_child_nodes(holder)
        if not isinstance(p, (ast.FunctionDef, ast.ClassDef, ast.expr))
    ]
    return [s for part in parts for s in (part, *_statements_of(part)) if isinstance(s, ast.stmt)]
