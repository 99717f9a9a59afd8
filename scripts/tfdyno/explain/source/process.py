"""Settings of the process. Which are best depends on the machine, so they are mostly advice."""

from __future__ import annotations

import ast
import os

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.machine import hardware
from tfdyno.probe import private, splices
from tfdyno.probe.ledger import STEP
from tfdyno.probe.lines import Site
from tfdyno.probe.running import Projection

_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_THREADS = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
_SETS_THREADS = ("set_intra_op_parallelism_threads", "set_inter_op_parallelism_threads")
_TINY_STEP = 0.002  # seconds, in which handing work to threads or to oneDNN may not pay
_SETS_VARIABLE = ("setdefault", "putenv")
_MANY_CORES = 16
_NUMERICS = "It alters the numerics in the last digits."


def onednn(projection: Projection) -> SourceFix:
    is_tiny = _step_seconds(projection) < _TINY_STEP
    if (is_on := private.has_onednn()) != is_tiny:
        raise syntax.not_applicable(f"oneDNN is {'on' if is_on else 'off'}, as suits such a step")
    wanted = str(int(not is_on))
    if own := [splices.replaced(file, value, f'"{wanted}"') for file, value in _values_of(_ONEDNN)]:
        return SourceFix(f"Set {_ONEDNN} to {wanted}.", own, [_NUMERICS], is_advice=is_on)
    text = f"Start the script with {_ONEDNN}={wanted}."
    return SourceFix(text, (), [_NUMERICS], variables={_ONEDNN: wanted}, is_advice=True)


def threads(projection: Projection) -> SourceFix:
    is_tiny, cores = _step_seconds(projection) < _TINY_STEP, hardware.usable_cores()
    count = 1 if is_tiny else cores
    own = [(*place, f'"{count}"') for name in _THREADS for place in _values_of(name)]
    for file, call in syntax.everywhere(ast.Call):
        value = Site.of(file, call).argument("num_threads", 0)
        if value and syntax.name_of(call) in _SETS_THREADS:
            own.append((file, value, str(count)))
    wrong = (place for place in own if str(getattr(place[1], "value", "")) != str(count))
    if edits := [splices.replaced(*place) for place in wrong]:
        return SourceFix(f"Let TensorFlow use {count} of the cores.", edits, is_advice=True)
    now = int(os.environ.get(_THREADS[0]) or cores)
    count = count // 2 if now == count >= _MANY_CORES else count
    if own or now == count:
        raise syntax.not_applicable("the thread counts suit such a step")
    variables = dict.fromkeys(_THREADS, str(count))
    written = " and ".join(f"{name}={count}" for name in variables)
    return SourceFix(f"Start the script with {written}.", variables=variables, is_advice=True)


def _step_seconds(projection: Projection) -> float:
    if not projection.training or projection.share_of_kind(STEP) < 0.4:
        raise syntax.not_applicable("the script does not spend its time in training steps")
    return projection.training.step_seconds


def _values_of(variable: str) -> list[tuple[str, ast.expr]]:
    """Where the script sets it, by assignment or by a call such as `setdefault`."""
    named = []
    for file, node in syntax.everywhere(ast.AST):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            named.append((file, node.targets[0].slice, node.value))
        elif (
            isinstance(node, ast.Call) and syntax.name_of(node) in _SETS_VARIABLE and node.args[1:]
        ):
            named.append((file, node.args[0], node.args[1]))
    return [(file, value) for file, name, value in named if getattr(name, "value", 0) == variable]
