"""Shortens Keras's `fit`, `evaluate` and `predict`. They run for real, with fewer steps and epochs.

The last epoch that runs gets the number of the real last one. The history and the predictions are
padded to their full length.
"""

from __future__ import annotations

import inspect
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.probe import callbacks, imports, loops, private, repeats, replays, sources
from tfdyno.probe.calls import account_here
from tfdyno.probe.growth import Growth
from tfdyno.probe.ledger import (
    COMPILE,
    LEDGER,
    OTHER_CODE,
    PREDICT,
    STEP,
    VALIDATION,
    Account,
    Training,
)
from tfdyno.probe.lines import Site
from tfdyno.probe.repeats import NEW_SHAPES, Repeats
from tfdyno.probe.tfdata import reading
from tfdyno.util.errors import BadRequest

_Real = Callable[..., Any]
_FEW_SHAPES = 2  # a full batch, and the last one


@dataclass
class _Call:
    """A running `fit`, `evaluate` or `predict`."""

    name: str
    model: Any
    given: dict[str, Any]
    account: Account
    reader: reading.Reader
    steps: Repeats | None = None
    epochs: Repeats | None = None
    all_epochs: int = 0
    run: int = 0  # calls of the step function in the latest epoch
    skipped: float | None = 0  # those that it skipped
    total: float = 0  # of both, in all epochs
    was_cut: bool = False
    growth: Growth | None = None  # of the lists that callbacks may fill
    sizes: set[int] = field(default_factory=set)  # of the batches for which XLA has compiled

    def end_steps(self) -> None:
        if not (timed := self.steps):
            return
        self.steps = None
        timed.close()
        if timed.passes:
            self.run, self.skipped = timed.passes, timed.skipped
            self.total += timed.passes + (timed.skipped or 0)
            self.reader.end(timed.is_final)
        if self.name == "fit" and timed.passes and timed.examples():
            costs, training = timed.typical(), LEDGER.trainings[self.account]
            training.examples, training.step_seconds = timed.examples(), costs.get(self.account, 0)
            training.wait_seconds = costs.get(training.input, 0)
            training.source = self.reader.source


_calls: list[_Call] = []


def watch_keras(keras: Any) -> None:
    imports.wrap_attribute(keras.callbacks.CallbackList, "on_epoch_begin", _begin_epoch)
    imports.wrap_attribute(keras.callbacks.CallbackList, "on_epoch_end", _end_epoch)
    for name, wrapper in {"fit": _fit, "evaluate": _evaluate, "predict": _predict}.items():
        imports.wrap_attribute(keras.Model, name, wrapper)
    if not (generator := private.steps_generator(keras)):
        raise BadRequest(
            f"tfdyno cannot shorten the fit of Keras {keras.__version__}. Upgrade tfdyno"
        )
    imports.wrap_attribute(*generator, _steps)
    imports.wrap_attribute(keras.Model, private.IS_VALIDATED, _is_validated)


def _arguments(real: _Real, model: Any, args: Any, named: Any) -> dict[str, Any]:
    given = dict(inspect.signature(real).bind(model, *args, **named).arguments)
    del given["self"]
    return {**given.pop("kwargs", {}), **given}


@contextmanager
def _running(name: str, model: Any, given: dict[str, Any], account: Account) -> Iterator[_Call]:
    waits = sources.account_of(given.get("x"), account) if name == "fit" else account
    call = _Call(name, model, given, account, reading.Reader(given, waits))
    _calls.append(call)
    try:
        with LEDGER.booking(account), call.reader.reading():
            yield call
    finally:
        call.end_steps()
        if call.epochs:
            call.epochs.close()
        _calls.pop()


def _fit(real: _Real, model: Any, *args: Any, **named: Any) -> Any:
    if LEDGER.thread not in (None, threading.get_ident()):
        with LEDGER.lent():
            return _fit(real, model, *args, **named)
    if not LEDGER.is_watching:
        return real(model, *args, **named)
    given, account = _arguments(real, model, args, named), account_here(STEP)
    loops.note_work()
    repeats.note_new_fit()
    given["callbacks"] = callbacks.without_trackers(given.get("callbacks"))
    with _running("fit", model, given, account) as call:
        training = LEDGER.trainings[account] = Training(call.reader.account, account)
        training.site, training.given = Site.of_caller(), given
        LEDGER.switch(OTHER_CODE)  # until the first epoch, Keras prepares the data
        with callbacks.timing(given["callbacks"], account):
            history = real(model, **given)
    if call.epochs:
        _project_epochs(call, call.epochs, history)
    _keep_model(training, model)
    return history


def _keep_model(training: Training, model: Any) -> None:
    """As it is now, since the script may unfreeze it and compile it again."""
    trainable = [(layer, layer.trainable) for layer in private.layers_of(model)]

    def restore() -> None:
        for layer, was_trainable in trainable:
            layer.trainable = was_trainable

    training.model, training.restore = private.twin_of(model), restore


def _evaluate(real: _Real, model: Any, *args: Any, **named: Any) -> Any:
    is_fits = _is_inside_keras()
    if not (is_fits or LEDGER.is_watching):
        return real(model, *args, **named)
    given = _arguments(real, model, args, named)
    if is_fits:
        _calls[-1].end_steps()
        account = _calls[-1].account.as_kind(VALIDATION)
    else:
        loops.note_work()
        account = LEDGER.unless_inside(account_here(VALIDATION, "evaluate"))
        given["callbacks"] = callbacks.without_trackers(given.get("callbacks"))
    timing = callbacks.timing([] if is_fits else given["callbacks"], account)
    with repeats.occasion(account), timing, _running("evaluate", model, given, account) as call:
        result = real(model, **given)
    if call.was_cut and (call.skipped is None or not _calls):
        _remark_on_steps(call)
    return result


def _is_validated(real: _Real, model: Any, epoch: int, frequency: Any) -> bool:
    if not (call := _running_fit()):
        return real(model, epoch, frequency)
    call.end_steps()
    epochs = call.given.get("epochs", 1)
    period = frequency if isinstance(frequency, int) else epochs / max(1, len(frequency))
    is_due = real(model, _shown(call, epoch), frequency)
    return repeats.is_due(call.account.as_kind(VALIDATION), is_due, period)


def _predict(real: _Real, model: Any, *args: Any, **named: Any) -> Any:
    if not LEDGER.is_watching:
        return real(model, *args, **named)
    given = _arguments(real, model, args, named)
    account = loops.note_work(account_here(PREDICT, "predict"))
    replays.note(account, model, given)
    return replays.made_or_repeated(
        account, model, given, lambda: _predicted(real, model, given, account)
    )


def _predicted(real: _Real, model: Any, given: dict[str, Any], account: Account) -> Any:
    with _running("predict", model, given, account) as call:
        outputs = real(model, **given)
    if not (call.was_cut or call.reader.has_stand_ins):
        return outputs
    if call.was_cut and (call.skipped is None or not _calls):
        _remark_on_steps(call)
    with LEDGER.paused():
        return _at_full_length(outputs, call)


def _at_full_length(outputs: Any, call: _Call) -> Any:
    rows = tf.nest.flatten(outputs)[0].shape[0]
    at_most = round(rows / call.run * (call.run + (call.skipped or 0)))
    known = sources.examples_in(call.given.get("x"))
    LEDGER.may_lack_items |= not known
    count = known or at_most
    taken = np.arange(min(count, at_most) if call.given.get("steps") else count) % rows
    return tf.nest.map_structure(
        lambda part: part[taken] if isinstance(part, np.ndarray) else tf.gather(part, taken),
        outputs,
    )


def _steps(real: _Real, handler: Any) -> Iterator[Any]:
    if not _is_inside_keras():
        return real(handler)
    return _shortened(real(handler), handler, _calls[-1])


def _shortened(steps: Iterator[Any], handler: Any, call: _Call) -> Iterator[Any]:
    def remaining() -> float | None:
        if not (count := private.executions_of(handler)):
            length = call.reader.length()
            count = length and math.ceil(length / private.steps_an_execution(handler))
        return count - timed.passes if count and count >= timed.passes else None

    call.end_steps()
    call.steps = timed = Repeats()
    for step in steps:
        before = LEDGER.totals[call.account]
        yield step
        with LEDGER.paused():
            _note_shape(call, call.reader.end_step(), before)
            timed.end_pass()
            is_last = timed.is_final
            if not is_last:
                timed.decide(remaining)
        if is_last:
            timed.project()
            call.was_cut = True
            call.end_steps()
            private.end_epoch(handler)
            return
    call.end_steps()


def _note_shape(call: _Call, size: int, before: float) -> None:
    """XLA compiles for each new shape, which no trace shows."""
    if size and size not in call.sizes and call.name == "fit" and call.model.jit_compile:
        call.sizes.add(size)
        LEDGER.settle()
        seconds = (LEDGER.totals[call.account] - before) * (len(call.sizes) > 1)
        LEDGER.move(seconds, call.account, call.account.as_kind(COMPILE, NEW_SHAPES))


def _is_inside_keras() -> bool:
    """Whether a watched call's own code is running, rather than the script or a callback."""
    return bool(_calls) and LEDGER.is_running and not LEDGER.is_open


def _running_fit() -> _Call | None:
    return _calls[-1] if _is_inside_keras() and _calls[-1].name == "fit" else None


def _shown(call: _Call, epoch: int) -> int:
    return call.given.get("epochs", 1) - 1 if call.epochs and call.epochs.is_final else epoch


def _begin_epoch(real: _Real, listed: Any, epoch: int, *args: Any, **named: Any) -> Any:
    if call := _running_fit():
        call.end_steps()
        if not call.epochs:
            call.epochs, call.total = Repeats(), 0
            call.all_epochs = call.given.get("epochs", 1) - epoch
            LEDGER.switch(call.account)
        epoch = _shown(call, epoch)
    return real(listed, epoch, *args, **named)


def _end_epoch(real: _Real, listed: Any, epoch: int, *args: Any, **named: Any) -> Any:
    if not ((call := _running_fit()) and (timed := call.epochs)):
        return real(listed, epoch, *args, **named)
    call.end_steps()
    was_stopped = call.model.stop_training
    real(listed, _shown(call, epoch), *args, **named)
    timed.end_pass()
    if timed.passes == 1:
        call.growth = Growth.of(callbacks.holders(call.given["callbacks"]))
    if timed.is_final:
        timed.project()
        if call.growth:
            call.growth.pad(timed.passes - 1, timed.skipped or 0)
        call.model.stop_training = True
    elif not was_stopped and (call.was_cut or not call.model.stop_training):
        call.model.stop_training = False  # a model that has hardly trained is no reason to stop
        timed.decide(lambda: 0 if call.skipped is None else call.all_epochs - timed.passes)
        call.model.stop_training = call.skipped is None  # the first epoch may never end
    return None


def _project_epochs(call: _Call, timed: Repeats, history: Any) -> None:
    skipped = round(timed.skipped or 0)
    if skipped:
        history.epoch[-1:-1] = range(history.epoch[-1] - skipped, history.epoch[-1])
        for values in history.history.values():
            values[-1:-1] = values[-1:] * round(skipped * min(1, len(values) / timed.passes))
    if call.skipped is None:
        _remark_on_steps(call)
    elif call.was_cut or skipped:
        steps = f"{call.run:,} of its {round(call.run + call.skipped):,} steps"
        epochs = f"{timed.passes:,} of its {timed.passes + skipped:,} epochs"
        seen = [steps] * bool(call.skipped) + [epochs] * bool(skipped or not call.skipped)
        LEDGER.remark(
            f"{call.account.of('fit')} is projected from {', in '.join(seen)}.", call.account
        )
        if stopping := callbacks.stopping(call.given["callbacks"]):
            LEDGER.remark(
                f"{' and '.join(stopping)} may end that fit early. When cannot be foreseen, "
                "so all its epochs are counted."
            )
        _project_shapes(call, call.total * (1 + skipped / timed.passes))


def _project_shapes(call: _Call, steps: float) -> None:
    """As if the batches' sizes were drawn evenly from the range of those that were seen."""
    if (seen := len(call.sizes)) <= _FEW_SHAPES:
        return
    span = (max(call.sizes) - min(call.sizes)) / math.gcd(*call.sizes)
    possible = span * (seen + 1) / (seen - 1)
    expected = max(seen, possible * -math.expm1(-steps / possible))
    LEDGER.totals[call.account.as_kind(COMPILE, NEW_SHAPES)] *= (expected - 1) / (seen - 1)
    LEDGER.remark(
        f"XLA compiles again for each new shape of batch. From the {seen} that were seen, "
        f"roughly {expected:,.0f} are expected."
    )


def _remark_on_steps(call: _Call) -> None:
    text = f"is projected from {call.run:,} of its {round(call.run + (call.skipped or 0)):,} steps."
    if call.skipped is None:
        text = (
            "reads data that is endless, or whose length cannot be found out, so only "
            f"{call.run:,} of its steps are counted. Give it its number of steps."
        )
    LEDGER.remark(f"{call.account.of(call.name)} {text}", call.account)
