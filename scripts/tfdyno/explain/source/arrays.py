"""Slices the arrays themselves, where a generator only yields their rows one by one."""

from __future__ import annotations

import ast
import copy
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.explain.input import state
from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import lines, splices
from tfdyno.probe.ledger import INPUT
from tfdyno.probe.running import Projection
from tfdyno.probe.splices import Splice
from tfdyno.probe.tfdata import recording
from tfdyno.probe.tfdata.stages import Stage
from tfdyno.util.errors import Skipped

_CASTS = ("int", "float", "float32", "int32", "int64", "array", "asarray")  # the signature does it
_ROW_BY_ROW = (*_CASTS, "astype")
_MOST_BYTES, _COMPARED = 10**9, 64  # a graph holds no constant over 2 GB
_MORE = Skipped("the generator does more than yield the rows of arrays")


@dataclass
class _Loop:
    """`for TARGET in ITEMS: yield VALUE`, with the variables that it sees."""

    target: ast.expr
    items: ast.expr
    value: ast.expr
    is_shuffled: bool
    names: dict[str, Any]

    def run(self, node: ast.expr | str, **more: Any) -> Any:
        return eval(node if isinstance(node, str) else ast.unparse(node), self.names | more)


def fix(projection: Projection) -> SourceFix:
    source = projection.training and projection.training.source
    found = [s for s in (source.upstream() if source else ()) if s in recording.generators]
    if not (
        found and found[0].is_users_call and projection.share_of_kind(INPUT) >= syntax.WORTH_IT
    ):
        raise syntax.not_applicable("the training does not wait for a generator")
    stage, site = found[0], found[0].site
    # The same line may make the validation's data set too.
    texts = {_replacement(other) for other in recording.generators if other.site == site}
    if len(texts) > 1:
        raise Skipped(f"{stage.label} gets more than one generator")
    start, end = splices.span(site.file, site.call.func)[1], splices.span(site.file, site.call)[1]
    return SourceFix(
        f"Make the batches from the arrays themselves, in place of the generator at {site}.",
        [Splice(site.file, start - len(stage.name), end, texts.pop())],
        ["TensorFlow then holds a copy of them."],
        claims=[stage.number],
    )


def _replacement(stage: Stage) -> str:
    loop = _loop_of(stage)
    items = list(loop.run(loop.items))
    is_index = isinstance(loop.target, ast.Name) and isinstance(items[0], (int, np.integer))
    if is_index and sorted(items) != list(range(len(items))):
        raise _MORE
    if is_index and not loop.is_shuffled and items != sorted(items):
        raise _MORE
    if changing := not loop.is_shuffled and state.read_by(stage, None):
        raise Skipped(f"the generator reads {changing}, which training may change")
    whole = _Whole(loop, is_index).visit(copy.deepcopy(loop.value))
    _require_the_same(loop, sorted(items) if is_index else items, whole)
    arrays = ast.unparse(_typed(whole, stage.dataset.element_spec, loop, stage))
    first = ast.unparse(_as_called(_leaves(whole)[0], loop, stage))
    return f"from_tensor_slices({arrays})" + f".shuffle(len({first}))" * loop.is_shuffled


def _loop_of(stage: Stage) -> _Loop:
    function = stage.arguments["generator"]
    made = function(*stage.arguments.get("args") or ())
    if inspect.isgenerator(made) and made.gi_code.co_name != "<genexpr>" and made.gi_frame:
        found = lines.definition(made.gi_code)
        names = made.gi_frame.f_globals | made.gi_frame.f_locals
    else:
        found = lines.definition(function)
        names = function.__globals__ | inspect.getclosurevars(function).nonlocals if found else {}
    if not found:
        raise _MORE
    body = found[1].body
    statements: list[ast.stmt] = body if isinstance(body, list) else [ast.Return(body)]
    known: dict[str, ast.expr] = {}
    is_shuffled = _inline(statements[:-1], known)
    parts = _parts_of(statements[-1], known)
    target, (items, value) = parts[0], (_Renamed(known).visit(copy.deepcopy(p)) for p in parts[1:])
    calls = set(map(syntax.name_of, syntax.within([value], ast.Call)))
    if calls - {*_ROW_BY_ROW} or any(syntax.within([value], ast.IfExp)):
        raise _MORE
    is_shuffled |= bool(re.search(r"\bpermutation\(", ast.unparse(items)))
    return _Loop(target, items, value, is_shuffled, dict(names))


def _parts_of(last: ast.stmt, known: dict[str, ast.expr]) -> tuple[ast.expr, ast.expr, ast.expr]:
    """The target, the items and the value of a `for`, a generator expression or a `zip`."""
    if isinstance(last, ast.For) and not last.orelse and not _inline(last.body[:-1], known):
        if isinstance(given := vars(last.body[-1]).get("value"), ast.Yield) and given.value:
            return last.target, last.iter, given.value
        raise _MORE
    given = vars(last).get("value")
    given = given.value if isinstance(given, ast.YieldFrom) else given
    if isinstance(given, ast.GeneratorExp) and not (
        given.generators[1:] or given.generators[0].ifs
    ):
        return given.generators[0].target, given.generators[0].iter, given.elt
    if isinstance(given, ast.Call) and syntax.name_of(given) == "zip":
        row = ast.Tuple([ast.Name(f"_{n}", ast.Load()) for n in range(len(given.args))], ast.Load())
        return row, given, row
    raise _MORE


def _inline(statements: list[ast.stmt], known: dict[str, ast.expr]) -> bool:
    """Notes what these assign. Says whether they shuffle something that they have made."""
    is_shuffled = False
    for statement in statements:
        value = vars(statement).get("value")
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            known[statement.targets[0].id] = _Renamed(known).visit(copy.deepcopy(statement.value))
        elif isinstance(value, ast.Call) and syntax.name_of(value) == "shuffle" and value.args:
            if getattr(value.args[0], "id", "") not in known:
                raise _MORE
            is_shuffled = True
        elif not (isinstance(statement, ast.Expr) and isinstance(value, ast.Constant)):
            raise _MORE
    return is_shuffled


class _Renamed(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self._values.get(node.id, node))


class _Whole(_Renamed):
    """Turns an expression for one row into the one for all of them."""

    def __init__(self, loop: _Loop, is_index: bool) -> None:
        self._index = ast.unparse(loop.target) if is_index else None
        is_zip = isinstance(loop.items, ast.Call) and syntax.name_of(loop.items) == "zip"
        rows = zip(vars(loop.target).get("elts", ()), vars(loop.items)["args"]) if is_zip else ()
        pairs = () if is_index else rows if is_zip else [(loop.target, loop.items)]
        super().__init__({ast.unparse(row): array for row, array in pairs})

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_cast = syntax.name_of(node) in _CASTS
        return self.visit(node.args[0]) if is_cast else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        array, axes = node.value, vars(node.slice).get("elts") or [node.slice]
        used = {name.id for name in syntax.within([array], ast.Name)}
        if ast.unparse(axes[0]) == self._index:
            axes = axes[1:]
        elif used & {self._index, *self._values}:
            array = self.visit(array)
        else:
            return node
        of_all_rows = ast.Tuple([ast.Slice(), *axes], ast.Load())
        return ast.Subscript(array, of_all_rows, ast.Load()) if axes else array


def _leaves(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, (ast.Tuple, ast.Dict)):
        return [node]
    parts = node.elts if isinstance(node, ast.Tuple) else node.values
    return [leaf for part in parts for leaf in _leaves(part)]


def _require_the_same(loop: _Loop, items: list[Any], whole: ast.expr) -> None:
    arrays = [np.asarray(loop.run(leaf)) for leaf in _leaves(whole)]
    if any(array.shape[:1] != (len(items),) for array in arrays):
        raise _MORE
    if sum(array.nbytes for array in arrays) > _MOST_BYTES:
        raise Skipped("the generator's arrays are too large for TensorFlow to hold")
    for at in np.linspace(0, len(items) - 1, _COMPARED, dtype=int):
        for leaf, array in zip(_leaves(loop.value), arrays):
            each = f"[{ast.unparse(leaf)} for {ast.unparse(loop.target)} in _one][0]"
            row, found = np.asarray(loop.run(each, _one=[items[at]])), np.asarray(array[at])
            is_close = np.allclose if row.dtype.kind == "f" else np.array_equal
            if row.shape != found.shape or not is_close(row, found):
                raise _MORE


def _typed(node: ast.expr, spec: Any, loop: _Loop, stage: Stage) -> ast.expr:
    """With the types that the generator's signature gave."""
    if isinstance(node, ast.Tuple):
        return ast.Tuple([_typed(n, s, loop, stage) for n, s in zip(node.elts, spec)], ast.Load())
    if isinstance(node, ast.Dict):
        specs = [spec[loop.run(key or "None")] for key in node.keys]
        return ast.Dict(node.keys, [_typed(n, s, loop, stage) for n, s in zip(node.values, specs)])
    value, text = loop.run(node), ast.unparse(_as_called(node, loop, stage))
    is_right = spec.dtype in (tf.string, tf.convert_to_tensor(value[:1]).dtype)
    text = text if is_right else f"tf.cast({text}, tf.{spec.dtype.name})"
    return ast.parse(text, mode="eval").body


def _as_called(node: ast.expr, loop: _Loop, stage: Stage) -> ast.expr:
    """With the names that its values have where the data set is made."""
    there, renamed = recording.generators[stage], {}
    local = list(vars(there)["maps"][0])
    for name in {n.id for n in syntax.within([node], ast.Name)} & loop.names.keys():
        options = (n for n in (*[name] * (name in local), *local, name) if n in there)
        if not (same := next((n for n in options if there[n] is loop.names[name]), None)):
            raise Skipped(f"the generator's `{name}` has no name where its data set is made")
        renamed[name] = ast.Name(same, ast.Load())
    return _Renamed(renamed).visit(copy.deepcopy(node))
