"""What each layer, the loss and the optimizer cost in a step. Each is timed alone, as a graph."""

from __future__ import annotations

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.explain.step.synthetic import OPEN_LENGTH
from tfdyno.probe import layers, lines, private
from tfdyno.probe.layers import Call, Update
from tfdyno.probe.ledger import Training
from tfdyno.training import devices

_BUDGET, _EACH = 6, 0.05  # seconds
_MOST_LAYERS, _MOST_VARIABLES = 40, 200  # of one part; more take too long to trace


@dataclass(frozen=True)
class Part:
    thing: Any
    name: str
    file: str
    line: int
    seconds: float


def costs_of(training: Training) -> list[Part]:
    """Largest first. What one line makes several times counts as one."""
    deadline, idle = time.monotonic() + _BUDGET, _seconds(lambda x: x + 1, tf.ones(1))
    spent: dict[tuple[str, str, int], list[tuple[Any, float]]] = defaultdict(list)
    known: dict[object, float] = {}
    large = []
    for thing, likeness, timing in _parts(training):
        place = _place(thing, training)
        if not timing:
            large.append((place, thing))
            continue
        if (place, likeness) not in known and time.monotonic() < deadline:
            try:
                known[place, likeness] = max(0, timing() - idle)
            except Exception:  # made-up values do not suit every layer
                traceback.print_exc()
        spent[place].append((thing, known.get((place, likeness), 0)))
    if len(large) == 1 and time.monotonic() < deadline:  # the rest of the step is then its own
        rest = training.step_seconds - sum(s for own in spent.values() for _, s in own)
        spent[large[0][0]].append((large[0][1], max(0, rest)))
    parts = (Part(own[0][0], *place, sum(s for _, s in own)) for place, own in spent.items())
    return sorted(parts, key=lambda part: -part.seconds)


def _parts(training: Training) -> Iterator[tuple[Any, object, Callable[[], float] | None]]:
    """Those that are likely to cost most come first. A large model is not timed."""
    for update in layers.updates[training.step].values():
        if len(update.variables) <= _MOST_VARIABLES:
            yield update.optimizer, id(update), partial(_time_update, update, training)
    calls = list(layers.calls[training.step].values())
    trains = [bool(getattr(call.callee, "trainable_weights", ())) for call in calls]
    for at in sorted(range(len(calls)), key=lambda at: -_size(calls[at])):
        call = calls[at]
        is_large = not call.is_loss and len(private.layers_of(call.callee)) > _MOST_LAYERS
        shapes = [weight.shape for weight in getattr(call.callee, "weights", ())]
        timing = partial(_time_call, call, round(training.examples), any(trains[:at]))
        yield call.callee, str([call.args, shapes]), None if is_large else timing


def _size(call: Call) -> float:
    specs = (v for v in tf.nest.flatten(call.args) if isinstance(v, tf.TensorSpec))
    values = sum(prod(side or 1 for side in spec.shape) for spec in specs if spec.shape.rank)
    weights = sum(prod(weight.shape) for weight in getattr(call.callee, "weights", ()))
    return float("inf") if call.is_loss else (1 + values) * (1 + weights) ** 0.5


def _place(thing: Any, training: Training) -> tuple[str, str, int]:
    site, kind = layers.site_of(thing), type(thing).__name__
    file, line = (site.file, site.line) if site else training.step[1:3]
    if hasattr(thing, "apply_gradients"):
        return f"the optimizer {kind}", file, line
    if hasattr(thing, "weights"):
        return f"the layer {kind}", file, line
    loss = getattr(training.model, "loss", thing)
    if found := lines.definition(loss):
        return "the loss", found[0], found[1].lineno
    made = layers.site_of(loss)
    return ("the loss", made.file, made.line) if made else ("the loss", file, line)


def _time_call(call: Call, examples: int, is_behind_weights: bool) -> float:
    callee, given = call.callee, tf.nest.flatten((call.args, call.named))
    open_places = [at for at, value in enumerate(given) if isinstance(value, tf.TensorSpec)]

    def forth_and_back(*values: Any) -> Any:
        filled = dict(zip(open_places, values))
        args, named = tf.nest.pack_sequence_as(
            (call.args, call.named), [filled.get(at, value) for at, value in enumerate(given)]
        )
        inputs = [value for value in values if value.dtype.is_floating and is_behind_weights]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = [*tf.nest.flatten(callee(*args, **named)), *getattr(callee, "losses", ())]
            sums = [tf.reduce_sum(o) for o in outputs if tf.is_tensor(o) and o.dtype.is_floating]
        sources = [*inputs, *getattr(callee, "trainable_weights", ())]
        return outputs, tape.gradient(sums, sources) if sums and sources else []

    rows = getattr(callee, "input_dim", 1)
    return _seconds(forth_and_back, *(_values(given[at], examples, rows) for at in open_places))


def _values(like: Any, examples: int, rows: object) -> Any:
    """An embedding gets any of its `rows`, since one alone would stay in the processor's cache."""
    shape = [side or (OPEN_LENGTH if at else examples) for at, side in enumerate(like.shape)]
    if like.dtype == tf.string:
        return tf.fill(shape, "a few plain words")
    drawn = np.random.default_rng(0).random(shape, "float32")
    return tf.cast(drawn * (rows if isinstance(rows, int) else 1), like.dtype)


def _time_update(update: Update, training: Training) -> float:
    def gradient(variable: Any, is_sparse: bool) -> Any:
        if not is_sparse:
            return tf.zeros(variable.shape, variable.dtype)
        rows = tf.range(min(round(training.examples), variable.shape[0]))
        values = tf.zeros([len(rows), *variable.shape[1:]], variable.dtype)
        return tf.IndexedSlices(values, rows, tf.constant(list(variable.shape)))

    def apply(*gradients: Any) -> None:
        update.optimizer.apply_gradients(zip(gradients, update.variables))

    return _seconds(apply, *map(gradient, update.variables, update.are_sparse))


def _seconds(work: Callable[..., Any], *values: Any) -> float:
    graph, times = tf.function(work).get_concrete_function(*values), list[float]()
    while len(times) < 2 or (sum(times[1:]) < _EACH and len(times) < 20):
        started = time.perf_counter()
        devices.wait_for(graph(*values))
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:]))
