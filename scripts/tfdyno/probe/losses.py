"""Notes the loss of a script's first steps, so that a changed script can be held against it."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable
from statistics import fmean
from typing import Any

from tfdyno.probe import imports, private
from tfdyno.probe.ledger import LEDGER

Losses = list[tuple[int, float]]  # a count of steps, and the mean loss up to there
_STEPS = 32
_TOLERANCE, _ERRORS = 0.05, 4  # a share, or so many standard errors
_logged: list[tuple[int, Any]] = []  # by the first `fit`
_differentiated: list[Any] = []  # by a loop of the user's
_has_fit = _has_ended = False


def watch(seed: int, in_graphs: bool) -> None:
    """Gives the script seeds, which its own replace.

    `in_graphs` lets a `tf.function` write to a variable of tfdyno's, which no saved model can hold.
    """
    random.seed(seed)
    imports.after("numpy.random", lambda module: module.seed(seed))
    imports.after("tensorflow", lambda tf: tf.random.set_seed(seed))
    imports.wrap("tensorflow:GradientTape.gradient", functools.partial(_gradient, in_graphs))
    for keras in ("keras", "tf_keras"):
        imports.wrap(f"{keras}:callbacks.CallbackList.on_train_begin", _begin)
        imports.wrap(f"{keras}:callbacks.CallbackList.on_train_batch_end", _end_step)
        imports.wrap(f"{keras}:callbacks.CallbackList.on_epoch_end", _end_epoch)


def early() -> Losses:
    import numpy as np

    if _logged:
        return [(steps, float(np.mean(loss))) for steps, loss in _logged]
    each = [float(np.mean(loss)) for loss in _differentiated]
    if _in_graphs.cache_info().currsize and not each:
        count, *latest = _in_graphs().numpy().tolist()
        each = latest[_STEPS - int(count) :]
    return [(steps, sum(each[:steps]) / steps) for steps in range(1, len(each) + 1)]


def differing(before: Losses, after: Losses) -> tuple[float, float] | None:
    """Both mean losses, if they differ by more than another order of the examples explains."""
    ours, theirs = dict(before), dict(after)
    if not (steps := max(ours.keys() & theirs.keys(), default=0)) or ours[steps] != ours[steps]:
        return None  # there is none, or it is NaN
    totals = [0, *(count * mean for count, mean in before if count <= steps)]
    each = [(b - a) / before[0][0] for a, b in zip(totals, totals[1:])]
    error = (fmean([(b - a) ** 2 for a, b in zip(each, each[1:])] or [0]) / len(each)) ** 0.5
    if abs(theirs[steps] - ours[steps]) <= max(_TOLERANCE * abs(ours[steps]), _ERRORS * error):
        return None
    return ours[steps], theirs[steps]


def _begin(real: Callable[..., Any], *args: Any, **named: Any) -> Any:
    global _has_fit
    _has_fit = True
    return real(*args, **named)


def _end_step(real: Callable[..., Any], listed: Any, batch: int, logs: Any = None) -> Any:
    if len(_logged) < _STEPS and listed.model is not None and not (_has_ended or _differentiated):
        steps = (len(_logged) + 1) * private.steps_an_execution(listed.model)
        names = sorted((name for name in logs or () if "loss" in name), key=len)
        _logged.extend((steps, logs[name]) for name in names[:1])
    return real(listed, batch, logs)


def _end_epoch(real: Callable[..., Any], *args: Any, **named: Any) -> Any:
    global _has_ended
    _has_ended = True
    return real(*args, **named)


@functools.cache
def _in_graphs() -> Any:
    """The count of losses, and then those, with the latest last."""
    import tensorflow as tf

    with tf.init_scope():
        return private.plain_variable(tf.zeros(1 + _STEPS))


def _gradient(
    in_graphs: bool, real: Callable[..., Any], tape: Any, target: Any, *args: Any, **named: Any
) -> Any:
    if len(_differentiated) < _STEPS and LEDGER.is_running and not _has_fit:
        import tensorflow as tf

        loss = tf.nest.flatten(target)[0]
        if tf.executing_eagerly():
            _differentiated.extend([loss] * (not LEDGER.is_shortened))
        elif in_graphs and not tf.distribute.has_strategy():
            noted, loss = _in_graphs(), tf.cast(tf.reduce_mean(loss), tf.float32)
            more = tf.concat([noted[:1] + 1, noted[2:], [loss]], 0)
            noted.assign(tf.where(noted[0] < _STEPS, more, noted))
    return real(tape, target, *args, **named)
