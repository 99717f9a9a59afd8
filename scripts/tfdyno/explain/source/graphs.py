"""Makes a graph of the step in the user's own loop, with `tf.function`."""

from __future__ import annotations

import ast

import tensorflow as tf

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import extracting, syntax, tracing
from tfdyno.probe import calls, modes, splices
from tfdyno.probe.ledger import Account
from tfdyno.probe.running import Projection
from tfdyno.probe.splices import Splice
from tfdyno.util.errors import Skipped

_DECORATOR = "@tf.function"
_UPDATES = {"gradient", "apply", "apply_gradients", "minimize", "assign_sub", "update_state"}


def fix(projection: Projection) -> SourceFix:
    if projection.share(*calls.eager_tapes) < syntax.WORTH_IT:
        raise syntax.not_applicable("no loop of yours has a costly step that is not compiled")
    if tf.config.functions_run_eagerly() and (site := modes.always_eager_at()):
        switch = site.with_arguments({"run_eagerly": "False"}, ["run_eagerly"])
        return SourceFix(f"Remove run_functions_eagerly(True) at {site}.", switch)
    edits: list[Splice] = []
    places, covered = list[str](), set[ast.AST]()
    for tape in sorted(calls.eager_tapes):
        block = _block_at(tape)
        if not block or block[0] in covered or projection.share(tape) < syntax.WORTH_IT / 4:
            continue
        if reason := tracing.obstacle(block, tape):
            raise Skipped(f"the step {reason}, which a graph would do only once")
        holder = splices.around(tape.file, block[0])[0]
        if isinstance(holder, ast.FunctionDef) and _is_only_the_step(holder, tape):
            edits.append(splices.inserted(tape.file, holder.lineno, [_DECORATOR]))
            block = holder.body
        else:
            name = splices.unused_name(tape.file, "train_step" + f"_at_{tape.line}" * bool(places))
            edits += extracting.as_function(tape.file, block, name, _DECORATOR)
        covered.update(syntax.within(block, ast.AST))
        places.append(tape.place)
    if not edits:
        raise Skipped("its tape is not opened by a `with` of yours")
    return SourceFix(f"Compile the step at {' and '.join(places)} with tf.function.", edits)


def _block_at(tape: Account) -> list[ast.stmt]:
    """The `with`, and what follows up to the last use of the gradients."""
    withs = syntax.within([splices.tree_of(tape.file)], ast.With)
    heads = (w for w in withs if w.lineno <= tape.line < max(w.body[0].lineno, w.lineno + 1))
    if not (opening := next(heads, None)):
        return []
    lists = vars(splices.around(tape.file, opening)[0]).values()
    body = next(body for body in lists if isinstance(body, list) and opening in body)
    block = body[(start := body.index(opening)) : start + 1]
    for end in range(start + 1, len(body)):
        called = set(map(syntax.name_of, syntax.within([body[end]], ast.Call)))
        longer = body[start : end + 1]
        if called & _UPDATES and ("gradient" in called or not tracing.obstacle(longer, tape)):
            block = longer
    return block


def _is_only_the_step(function: ast.FunctionDef, tape: Account) -> bool:
    """And not one that picks its batch by a number, for each of which it would be traced."""
    parameters = {argument.arg for argument in syntax.within([function.args], ast.arg)}
    indices = (node.slice for node in syntax.within(function.body, ast.Subscript))
    picks = parameters & {*syntax.names(indices, ast.Load)}
    return not (function.decorator_list or picks or tracing.obstacle(function.body, tape))
