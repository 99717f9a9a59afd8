"""Checks that TensorFlow trained in the requested mode, and on the requested device."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import tensorflow as tf

# Neither a graph's placement nor its compiler has a public interface.
from tensorflow.python.eager import context
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

from tfdyno.training import checks, devices, metal, models
from tfdyno.training.checks import loss_in
from tfdyno.util.errors import Skipped, TfdynoError

_MOST_TRACES = 2  # Keras traces again when the first call creates variables
_ARITHMETIC = ("Conv2D", "Conv3D", "MatMul", "Einsum")


class StepCheck:
    """Watches a model's training step from inside, where `executing_eagerly` means something."""

    def __init__(self, model: Any) -> None:
        self.eager_steps = self.traces = 0
        self.tracing_seconds = 0.0
        self._model = model
        self._devices: set[str] = set()
        self._traced_for_xla = self._has_run = False
        self._has_own_step = models.has_own_step(model)
        self._step_asks_for_xla = bool(getattr(model.train_step, "_jit_compile", False))
        metal.guard(model)
        train_step, compute_loss = model.train_step, model.compute_loss

        def watched_step(data: Any) -> Any:
            if tf.executing_eagerly():
                self.eager_steps += 1
                is_in_doubt = self.eager_steps == 1 and models.is_users(model)
                with _requiring_eager_layers(model) if is_in_doubt else nullcontext():
                    logs = train_step(data)
                if not self._devices and tf.is_tensor(loss := loss_in(logs)):
                    self._devices.add(loss.backing_device)  # the step has a loss of its own
                return logs
            self.traces += 1
            self._traced_for_xla = GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph())
            if self._step_asks_for_xla and not self._traced_for_xla:
                raise Skipped("its train_step asks for XLA itself, so see the xla mode")
            started = time.perf_counter()
            logs = train_step(data)
            self.tracing_seconds += time.perf_counter() - started
            return logs

        def watched_loss(x: Any, y: Any, y_pred: Any, *more: Any, **named: Any) -> Any:
            if tf.executing_eagerly():
                self._devices.add(y_pred.backing_device)
            return compute_loss(x, y, y_pred, *more, **named)

        model.train_step, model.compute_loss = watched_step, watched_loss

    def watch_first_step(self) -> None:
        """Notes the first step's devices, as a graph shows them only then. Call after compile."""
        model = self._model
        model.make_train_function()
        train_function = model.train_function

        def first_step(iterator: Any) -> Any:
            if self._has_run:
                return train_function(iterator)
            self._has_run = True
            with _noting_devices(self._devices):
                logs = train_function(iterator)
            if self._traced_for_xla and not self._devices:  # one program, on one device
                self._devices.add(loss_in(logs).backing_device)
            return logs

        model.train_function = first_step

    def check_mode(self, mode: str, steps: int) -> None:
        # The user's step may update the weights seldom, or with an optimizer of its own.
        applied = steps if self._has_own_step else int(self._model.optimizer.iterations)
        checks.check_steps(
            self._model, mode, steps, applied, self.eager_steps, self.traces, _MOST_TRACES
        )
        if self._traced_for_xla != (mode == "xla"):
            fact = "was" if self._traced_for_xla else "was not"
            raise TfdynoError(f"{mode} mode was requested, but the step {fact} compiled by XLA")

    def check_device(self, requested: str) -> str:
        """Raises unless the weights and the arithmetic were on `requested`. Returns its name."""
        weights = {weight.value.device for weight in self._model.trainable_weights}
        seen = weights | self._devices if self._devices else set()
        return checks.only_device(set(map(devices.short_name, seen)), devices.short_name(requested))


@contextmanager
def _noting_devices(seen: set[str]) -> Iterator[None]:
    """Adds the devices of the arithmetic in those graphs that first run meanwhile."""
    context.enable_run_metadata()
    try:
        context.export_run_metadata()  # drops the graphs of earlier cases in this process
        yield
        graphs = context.export_run_metadata().function_graphs
    finally:
        context.disable_run_metadata()
    seen.update(
        node.device
        for graph in graphs
        for partition in graph.partition_graphs
        for node in partition.node
        if any(name in node.op for name in _ARITHMETIC) or "_XlaMustCompile" in node.attr
    )


@contextmanager
def checking_inference(model: Any, mode: str, device: str) -> Iterator[None]:
    """Raises unless the model's first call meanwhile is in that mode, and on that device.

    `mode` is `eager`, `graph`, `xla`, or empty for either of the last two.
    """
    modes: set[str] = set()
    seen = {weight.value.device for weight in model.trainable_weights}

    def note(layer: Any, arguments: object, output: Any) -> None:
        if tf.executing_eagerly():
            modes.add("eager")
            seen.update(part.backing_device for part in tf.nest.flatten(output)[:1])
        else:
            is_xla = GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph())
            modes.add("xla" if is_xla else "graph")

    with models.watching_layers(model, note), _noting_devices(seen):
        yield
    if not modes <= ({mode} if mode else {"graph", "xla"}):
        raise Skipped(f"the model runs in {' and '.join(sorted(modes))} mode whatever is asked")
    checks.only_device(set(map(devices.short_name, seen)), devices.short_name(device))


@contextmanager
def _requiring_eager_layers(model: Any) -> Iterator[None]:
    """Skips the case unless its layers run eagerly, which a user's `tf.function` would prevent."""
    eager_calls: list[bool] = []

    def note(*call: object) -> None:
        eager_calls.append(tf.executing_eagerly())

    with models.watching_layers(model, note) as has_weights:
        yield
    if has_weights and not (eager_calls and all(eager_calls)):
        raise Skipped("its step is a graph whatever run_eagerly says, because it uses tf.function")


def check_against_cpu(model: Any, images: Any, mode: str) -> None:
    in_its_mode = model
    if mode != "eager":
        in_its_mode = tf.function(lambda images: model(images), jit_compile=mode == "xla")
    on_device = np.asarray(in_its_mode(images), np.float32)
    with tf.device(devices.HOST):
        checks.check_scores(on_device, np.asarray(model(images), np.float32), mode)
