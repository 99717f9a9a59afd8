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
_TINY_STEP = (
    0.002  # seconds, in which handing work to threads or to oneDNN may cost more than it gains
)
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
    own = [(f, value, f'"{count}"') for name in _THREADS for f, value in _values_of(name)]
    calls = (
        found for found in syntax.everywhere(ast.Call) if syntax.name_of(found[1]) in _SETS_THREADS
    )
    own += [
        (f, v, str(count))
        for f, call in calls
        if (v := Site.of(f, call).argument("num_threads", 0))
    ]
    edits = [splices.replaced(file, value, text) for file, value, text in own]
    if edits := [
        e
        for e in edits
        if e.text.encode() != splices.source_of(e.file)[e.start : e.end].replace(b"'", b'"')
    ]:
        return SourceFix(f"Let TensorFlow use {count} of the cores.", edits, is_advice=True)
    now = int(os.environ.get(_THREADS[0]) or cores)
    count = count // 2 if now == count >= _MANY_CORES else count
    if own or now == count:
        raise syntax.not_applicable("the thread counts suit such a step")
    variables = dict.fromkeys(_THREADS, str(count))
    written = " and ".join(f"{name}={count}" for name in variables)
    return SourceFix(f"Start the script with {written}.", variables=variables, is_advice=True)


def _step_seconds(projection: Projection) -> float:
    steps = (account for account in projection.costs if account.kind == STEP)
    if not projection.training or projection.share(*steps) < 0.4:
        raise syntax.not_applicable("the script does not spend its time in training steps")
    return projection.training.step_seconds


def _values_of(variable: str) -> list[tuple[str, ast.expr]]:
    """Where the script sets it, by assignment or by a call such as `setdefault`."""
    places = [(f, a.targets[0], a.value) for f, a in syntax.everywhere(ast.Assign)]
    named = [
        (f, target.slice, value) for f, target, value in places if isinstance(target, ast.Subscript)
    ]
    calls = (
        pair
        for pair in syntax.everywhere(ast.Call)
        if syntax.name_of(pair[1]) in ("setdefault", "putenv")
    )
    named += [(f, call.args[0], call.args[1]) for f, call in calls if call.args[1:]]
    return [(file, value) for file, name, value in named if getattr(name, "value", 0) == variable]
