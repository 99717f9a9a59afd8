"""Why a cost of the script is high, and which of the user's lines lies behind it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfdyno.explain.observations import PRECISION, Cause
from tfdyno.explain.source import precision
from tfdyno.explain.step import layers as timing
from tfdyno.probe import calls, layers, modes, replays
from tfdyno.probe.ledger import COMPILE, LEDGER, Account, Training
from tfdyno.probe.repeats import NEW_SHAPES
from tfdyno.probe.running import Projection

Found = Iterator[tuple[Account, Cause]]
_WORTH_IT = 0.1  # of the script's time
_SLOW_STEP = 0.002  # seconds
_LEAST_PART, _MOST_PARTS, _LEAST_LINE = 0.05, 5, 0.2
_MANY_TRACES, _MANY_CALLS = 4, 5


def find(projection: Projection, device: str) -> Found:
    if training := projection.training:
        yield from _python_input(projection, training)
        if projection.share(training.step) >= _WORTH_IT:
            yield from ((training.step, cause) for cause in _of_step(training, device))
    for account in projection.costs:
        if account.kind == COMPILE and projection.share(account) >= _WORTH_IT:
            yield from _of_compiling(account)
    for seen in replays.by_site.values():
        if seen.count >= _MANY_CALLS and seen.are_single_batches:
            text = (
                "is called again and again, on one batch at most. Each call first builds a whole "
                "input pipeline, which takes far longer than a small model does."
            )
            yield seen.account, Cause("the model's predict", *seen.account[1:3], 1, text)


def _python_input(projection: Projection, training: Training) -> Found:
    samples = projection.samples
    if not (line := max(samples.input, key=samples.input.__getitem__, default=None)):
        return
    waited = training.wait_seconds / ((training.wait_seconds + training.step_seconds) or 1)
    if (share := samples.input[line] / (LEDGER.in_training or 1)) < _LEAST_LINE * max(waited, 0.5):
        return
    text = "is the input's costliest."
    if samples.waiting[line] > samples.computing[line]:
        text += " It mostly waits, as for a disk or a network, rather than computes."
    elif samples.computing[line]:
        text += " It computes, rather than waits."
    share = min(1, share / (waited or 1))
    yield training.input, Cause("the Python code", line.file, line.line, share, text)


def _of_step(training: Training, device: str) -> Iterator[Cause]:
    parts = timing.costs_of(training) if training.step_seconds >= _SLOW_STEP else []
    timed = sum(part.seconds for part in parts)
    whole = max(timed, training.step_seconds) or 1
    if place := _made_eager_at(training):
        text = "is not compiled, so Python starts each of its operations, every time."
        yield Cause("the step", *place, 1 - timed / whole, text)
    half = [part for part in parts if getattr(part.thing, "compute_dtype", "") == "float16"]
    if half and device == "cpu":
        file, line = next(
            ((f, n.lineno) for f, n in precision.settings()), (half[0].file, half[0].line)
        )
        text = (
            "makes the layers compute in float16, which a CPU often does far slower than float32."
        )
        yield Cause(PRECISION, file, line, sum(part.seconds for part in half) / timed, text)
    for part in parts:
        if _has_dense_gradient(part.thing, training):
            why = "its regularizer" if part.thing.embeddings_regularizer else "another use of it"
            text = (
                f"gets a gradient for all its {part.thing.input_dim:,} rows in each step, and not "
                f"just for those of the batch: {why} makes that sparse gradient dense."
            )
            optimizers = sum(p.seconds for p in parts if hasattr(p.thing, "apply_gradients"))
            yield Cause(part.name, part.file, part.line, (part.seconds + optimizers) / whole, text)
    for part in parts[:_MOST_PARTS]:
        if part.seconds / whole >= _LEAST_PART:
            yield Cause(part.name, part.file, part.line, part.seconds / whole)


def _made_eager_at(training: Training) -> tuple[str, int] | None:
    if tf.config.functions_run_eagerly():
        site = modes.always_eager_at()
    elif training.model is not None and training.model.run_eagerly:
        site = modes.compile_site(training.model)
    else:
        return training.step[1:3] if training.step in calls.eager_tapes else None
    return (site.file, site.line) if site else training.step[1:3]


def _has_dense_gradient(layer: Any, training: Training) -> bool:
    """Of an embedding that holds most of the weights."""
    if not hasattr(layer, "embeddings_regularizer"):
        return False
    for update in layers.updates[training.step].values():
        sizes = [tf.TensorShape(variable.shape).num_elements() for variable in update.variables]
        for variable, is_sparse, size in zip(update.variables, update.are_sparse, sizes):
            if variable is layer.embeddings:
                return not is_sparse and size > sum(sizes) / 2
    return False


def _of_compiling(account: Account) -> Found:
    if account.name == NEW_SHAPES:
        fits = (t for t in LEDGER.trainings.values() if t.step[1:3] == account[1:3] and t.model)
        site = next((modes.compile_site(training.model) for training in fits), None)
        text = "compiles the step again for each new shape of batch."
        yield account, Cause("XLA", *((site.file, site.line) if site else account[1:3]), 1, text)
    elif calls.traces_at[account] > _MANY_TRACES:
        text = (
            "is traced again for each new shape, or each new Python value, of its arguments. "
            "Give it tensors, and pad them to a few lengths or set reduce_retracing=True."
        )
        yield account, Cause("the function that is called", *account[1:3], 1, text)
