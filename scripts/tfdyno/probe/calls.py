"""Watches a model's work outside `fit`: its calls, gradient tapes and `tf.function`s."""

from __future__ import annotations

import sys
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdyno.probe import imports, layers, loops, private
from tfdyno.probe.ledger import COMPILE, LEDGER, PREDICT, STEP, VALIDATION, Account
from tfdyno.probe.lines import Site, own_frames
from tfdyno.probe.tfdata.samples import examples_in

_Real = Callable[..., Any]
_ON_BATCH = {"train_on_batch": STEP, "test_on_batch": VALIDATION, "predict_on_batch": PREDICT}
# What each `tf.function` was seen to do while it was traced, and the same for the running one.
_kinds: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()
_tracing: list[set[str]] = []
_tapes: list[bool] = []  # for each open tape, whether the ledger was open before it
# Those of the script's own loops, each with the user's lines that first led to it, outermost first.
eager_tapes: dict[Account, list[tuple[str, int]]] = {}
traces_at: Counter[Account] = Counter()


def account_here(kind: str, name: str = "", outside: object = None) -> Account:
    site = Site.of_caller(outside)
    return Account(kind, site.file, site.line, name) if site else Account(kind, name=name)


def watch_tensorflow() -> None:
    imports.wrap(f"{private.FUNCTION}.__call__", _function)
    imports.wrap_attribute(tf.GradientTape, "__enter__", _enter_tape)
    imports.wrap_attribute(tf.GradientTape, "__exit__", _exit_tape)


def watch_keras(keras: Any) -> None:
    imports.wrap_attribute(keras.Model, "__call__", _model)
    for name, kind in _ON_BATCH.items():
        imports.wrap_attribute(keras.Model, name, _on_batch(kind))


def _note_traced(kind: str) -> None:
    if LEDGER.is_running:
        for kinds in _tracing:
            kinds.add(kind)


def _count(arguments: Any) -> None:
    """Only the first call of a pass counts, since a step may call several models on its batch."""
    if (loop := loops.innermost()) and loop.is_first_call():
        LEDGER.examples += examples_in(arguments)


def _on_batch(kind: str) -> imports.Wrapper:
    def watched(real: _Real, model: Any, *args: Any, **named: Any) -> Any:
        if not LEDGER.is_watching:
            return real(model, *args, **named)
        with LEDGER.booking(loops.note_work(account_here(kind, real.__name__))):
            _count((args, named))
            return real(model, *args, **named)

    return watched


def _model(real: _Real, model: Any, *args: Any, **named: Any) -> Any:
    if not tf.executing_eagerly():
        _note_traced(PREDICT)
    elif _tapes and _tapes[0] and LEDGER.is_running:
        _count((args, named))
    elif LEDGER.is_watching and _is_work(model, args):
        with LEDGER.booking(loops.note_work(account_here(PREDICT))):
            _count((args, named))
            return real(model, *args, **named)
    return real(model, *args, **named)


def _is_work(model: Any, arguments: Any) -> bool:
    """Neither building a model on symbols, nor one without weights, which only prepares data."""
    if any(type(part).__name__.endswith("KerasTensor") for part in tf.nest.flatten(arguments[:1])):
        return False
    if not vars(model).get("_tfdyno_has_weights"):
        vars(model)["_tfdyno_has_weights"] = model.built and bool(model.weights)
    return vars(model)["_tfdyno_has_weights"]


def _enter_tape(real: _Real, tape: Any) -> Any:
    if not LEDGER.is_running:
        return real(tape)
    # A `with` is no call, so a `Site` would be that of the last call in its body.
    callers = [(f.f_code.co_filename, f.f_lineno) for f in own_frames(sys._getframe())]
    here = Account(STEP, *callers[0]) if callers else Account(STEP)
    if not tf.executing_eagerly():
        _note_traced(STEP)
        here = account_here(STEP)
    else:
        if LEDGER.is_open and loops.note_work(here) == here:
            eager_tapes.setdefault(here, callers[::-1])
        _tapes.append(LEDGER.is_open)
        LEDGER.is_open = False
    layers.open_tape(LEDGER.current if LEDGER.current.kind == STEP else here)
    return real(tape)


def _exit_tape(real: _Real, tape: Any, *error: Any) -> Any:
    if LEDGER.is_running:
        layers.close_tape()
        if _tapes and tf.executing_eagerly():
            LEDGER.is_open = _tapes.pop()
    return real(tape, *error)


def _function(real: _Real, function: Any, *args: Any, **named: Any) -> Any:
    """A call in which the function is traced counts as compiling."""
    if not LEDGER.is_running or tf.config.functions_run_eagerly():
        return real(function, *args, **named)
    kinds = _kinds.setdefault(function, set())
    is_outermost, is_scripts = not _tracing and tf.executing_eagerly(), LEDGER.is_open
    account = _work_of(kinds, (args, named)) if is_outermost and is_scripts else LEDGER.current
    traces = function.experimental_get_tracing_count()
    _tracing.append(kinds)
    try:
        if not is_outermost:
            return real(function, *args, **named)
        with LEDGER.booking(account):
            result = real(function, *args, **named)
            is_traced = function.experimental_get_tracing_count() > traces
            if is_traced and (kinds or not is_scripts):
                LEDGER.settle(compiling := account_here(COMPILE))
                traces_at[compiling] += 1
        if is_traced and is_scripts and not traces:
            _work_of(kinds, (args, named))
        return result
    finally:
        _tracing.pop()
        for outer in _tracing:
            outer |= kinds


def _work_of(kinds: set[str], arguments: Any) -> Account:
    if not kinds:
        return LEDGER.current
    account = loops.note_work(account_here(STEP if STEP in kinds else PREDICT))
    _count(arguments)
    return account
