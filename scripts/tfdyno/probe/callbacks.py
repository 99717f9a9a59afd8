"""Times each of the user's callbacks, and leaves out those of experiment trackers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import tensorflow as tf

from tfdyno.probe import imports
from tfdyno.probe.calls import account_here
from tfdyno.probe.containment.uploads import TRACKERS
from tfdyno.probe.ledger import CALLBACK, LEDGER, Account
from tfdyno.training.own_code import is_own

_MADE_AT = "_tfdyno_made_at"
_KERAS_ADDS = ("History", "ProgbarLogger")


def watch_keras(keras: Any) -> None:
    def note_line(real: Callable[..., None], callback: Any, *args: Any, **named: Any) -> None:
        real(callback, *args, **named)
        if LEDGER.is_watching:
            vars(callback)[_MADE_AT] = account_here(CALLBACK, outside=callback)

    imports.wrap_attribute(keras.callbacks.Callback, "__init__", note_line)


def _listed(given: Any) -> list[Any]:
    return tf.nest.flatten(getattr(given, "callbacks", given) or [])


def without_trackers(given: Any) -> Any:
    kept = []
    for callback in _listed(given):
        if TRACKERS & {kind.__module__.partition(".")[0] for kind in type(callback).__mro__}:
            LEDGER.remark(f"{type(callback).__name__} was left out, so that it logs no false run.")
        else:
            kept.append(callback)
    if hasattr(given, "callbacks"):  # a CallbackList
        given.callbacks[:] = kept
        return given
    return kept


def holders(given: Any) -> Iterator[Any]:
    """Where the user's callbacks may collect something."""
    for callback in _listed(given):
        yield callback
        for hook in filter(
            lambda hook: is_own(hook.__code__.co_filename), _hooks(callback).values()
        ):
            yield from map(hook.__globals__.get, hook.__code__.co_names)
            with suppress(ValueError):  # a variable that has no value yet
                yield from (cell.cell_contents for cell in hook.__closure__ or ())


def stopping(given: Any) -> list[str]:
    """The names of those that may end the training early."""
    return [
        type(callback).__name__
        for callback in _listed(given)
        if type(callback).__name__ != "TerminateOnNaN"
        and any("stop_training" in hook.__code__.co_names for hook in _hooks(callback).values())
    ]


def works_on_batches(given: Any) -> bool:
    """Whether any of them would do something else if it saw fewer of the steps."""
    return any(
        any("batch" in hook for hook in _hooks(callback))
        and getattr(callback, "save_freq", getattr(callback, "update_freq", None)) != "epoch"
        for callback in _listed(given)
    )


def _hooks(callback: Any) -> dict[str, Any]:
    """The function of each hook that it overrides. Keras treats the others in a faster way."""
    methods = {n: getattr(callback, n) for n in dir(callback) if n.startswith("on_")}
    return {
        name: function if hasattr(function := inspect.unwrap(method), "__code__") else _hooks
        for name, method in methods.items()
        if callable(method) and not getattr(method, "__qualname__", "").startswith("Callback.")
    }


@contextmanager
def timing(given: Any, call: Account) -> Iterator[None]:
    """Afterwards the callbacks are as before, and so can be pickled."""
    with ExitStack() as undo:
        for callback in _listed(given):
            kind, own = type(callback).__name__, vars(callback)
            for name, hook in _hooks(callback).items() if kind not in _KERAS_ADDS else ():
                account = own.get(_MADE_AT, call).as_kind(CALLBACK, f"{kind}.{name}")
                if is_own((code := hook.__code__).co_filename):
                    account = account._replace(file=code.co_filename, line=code.co_firstlineno)
                undo.callback(own.update, {name: own[name]} if name in own else {})
                undo.callback(own.pop, name, None)
                imports.wrap_attribute(callback, name, _booked_to(account))
        yield


def _booked_to(account: Account) -> imports.Wrapper:
    def booked(real: Callable[..., Any], *args: Any, **named: Any) -> Any:
        if not LEDGER.is_running:  # Keras 3 runs some on a thread of their own, beside the steps
            return real(*args, **named)
        with LEDGER.booking(account, is_open=True):
            return real(*args, **named)

    return booked
