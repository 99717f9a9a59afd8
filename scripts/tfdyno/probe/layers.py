"""Notes the layers, the loss and the optimizer of each training step, with their lines."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.probe import imports, private
from tfdyno.probe.ledger import LEDGER, Account
from tfdyno.probe.lines import Site

_Real = Callable[..., Any]


@dataclass(frozen=True)
class Call:
    """The first call of a layer or a loss, with a `TensorSpec` for each array."""

    callee: Any
    args: tuple[Any, ...]
    named: dict[str, Any]
    is_loss: bool


@dataclass(frozen=True)
class Update:
    optimizer: Any
    variables: list[Any]
    are_sparse: list[bool]  # their gradients


calls: dict[Account, dict[int, Call]] = defaultdict(dict)  # by step, in their order
updates: dict[Account, dict[int, Update]] = defaultdict(dict)
_made_at: weakref.WeakKeyDictionary[Any, Site | None] = weakref.WeakKeyDictionary()
_has_parts: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
_step: Account | None = None  # of the latest tape
_open_tapes, _is_inside = 0, False


def watch_keras(keras: Any) -> None:
    optimizer = keras.optimizers.Optimizer
    for kind in (keras.layers.Layer, keras.losses.Loss, optimizer):
        imports.wrap_attribute(kind, "__init__", _note_line)
    imports.wrap_attribute(keras.layers.Layer, "__call__", _noting(is_loss=False))
    imports.wrap_attribute(keras.losses.Loss, "__call__", _noting(is_loss=True))
    if hasattr(optimizer, "apply"):
        imports.wrap_attribute(optimizer, "apply", _apply)
    else:  # Keras 2
        imports.wrap_attribute(optimizer, "apply_gradients", _apply_pairs)


def site_of(thing: Any) -> Site | None:
    """Where the user made this layer, loss or optimizer."""
    with suppress(TypeError):  # a class of the user's may have no hash
        return _made_at.get(thing)
    return None


def open_tape(step: Account) -> None:
    global _step, _open_tapes
    _step, _open_tapes = _step if _open_tapes else step, _open_tapes + 1


def close_tape() -> None:
    global _open_tapes
    _open_tapes = max(0, _open_tapes - 1)


def _note_line(real: _Real, thing: Any, *args: Any, **named: Any) -> None:
    real(thing, *args, **named)
    with suppress(TypeError):
        _made_at[thing] = Site.of_caller(outside=thing)


def _noting(is_loss: bool) -> imports.Wrapper:
    def noted(real: _Real, callee: Any, *args: Any, **named: Any) -> Any:
        global _is_inside
        if _is_inside or not (_step and _open_tapes and LEDGER.is_running) or _is_split(callee):
            return real(callee, *args, **named)
        if id(callee) not in calls[_step]:
            calls[_step][id(callee)] = Call(callee, _specs(args), _specs(named), is_loss)
        _is_inside = True
        try:
            return real(callee, *args, **named)
        finally:
            _is_inside = False

    return noted


def _is_split(callee: Any) -> bool:
    """A model counts as its layers, unless they all came with it, as from `keras.applications`."""
    if not (hasattr(callee, "fit") and (site := site_of(callee))):
        return False
    if callee not in _has_parts:
        _has_parts[callee] = any(site_of(layer) != site for layer in private.layers_of(callee))
    return _has_parts[callee]


def _specs(values: Any) -> Any:
    def spec(value: Any) -> Any:
        is_array = isinstance(value, tf.Tensor) or (
            isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
        )
        return tf.TensorSpec(value.shape, value.dtype) if is_array else value

    return tf.nest.map_structure(spec, values)


def _apply(real: _Real, optimizer: Any, grads: Any, trainable_variables: Any = None) -> Any:
    if isinstance(grads, (list, tuple)) and isinstance(trainable_variables, (list, tuple)):
        _note_update(optimizer, list(zip(grads, trainable_variables)))
    return real(optimizer, grads, trainable_variables)


def _apply_pairs(real: _Real, optimizer: Any, grads_and_vars: Any, *args: Any, **named: Any) -> Any:
    _note_update(optimizer, pairs := list(grads_and_vars))
    return real(optimizer, pairs, *args, **named)


def _note_update(optimizer: Any, pairs: list[tuple[Any, Any]]) -> None:
    if _step and LEDGER.is_running and id(optimizer) not in updates[_step]:
        used = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
        sparse = [isinstance(gradient, tf.IndexedSlices) for gradient, _ in used]
        updates[_step][id(optimizer)] = Update(optimizer, [pair[1] for pair in used], sparse)
