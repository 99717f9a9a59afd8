"""Evidence that training ran in the requested mode, on the requested device, with right results."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

# The placement of a graph's operations has no public interface.
from tensorflow.python.eager import context

from tfdyno.errors import TfdynoError
from tfdyno.learning import devices

# Wide enough for TensorFloat-32, which recent GPUs use by default.
_PROBABILITY_TOLERANCE = 0.02


class Witness:
    """Watches a model's training step from inside, where `executing_eagerly` means something."""

    def __init__(self, model: Any) -> None:
        self.eager_steps = self.traces = 0
        self._model = model
        self._devices: set[str] = set()
        train_step, compute_loss = model.train_step, model.compute_loss

        def watched_step(data: Any) -> Any:
            if tf.executing_eagerly():
                self.eager_steps += 1
            else:
                self.traces += 1
            return train_step(data)

        def watched_loss(x: Any, y: Any, y_pred: Any, *more: Any, **named: Any) -> Any:
            if tf.executing_eagerly():
                self._devices.add(y_pred.backing_device)
            return compute_loss(x, y, y_pred, *more, **named)

        model.train_step, model.compute_loss = watched_step, watched_loss

    def watch_first_step(self) -> None:
        """Call after `compile`. A graph's placement shows only while it first runs."""
        model = self._model
        model.make_train_function()
        train_function = model.train_function

        def first_step(iterator: Any) -> Any:
            model.train_function = train_function
            context.enable_run_metadata()
            try:
                context.export_run_metadata()  # drops the graphs of earlier cases in this process
                logs = train_function(iterator)
                graphs = context.export_run_metadata().function_graphs
            finally:
                context.disable_run_metadata()
            self._devices.update(
                node.device
                for graph in graphs
                for partition in graph.partition_graphs
                for node in partition.node
                if "Conv2D" in node.op or "MatMul" in node.op
            )
            return logs

        model.train_function = first_step

    def check_mode(self, mode: str, steps: int) -> None:
        if mode == "eager":
            as_requested = self.eager_steps == steps and not self.traces
        else:
            # Keras traces twice when the first call creates variables.
            as_requested = self.traces in (1, 2) and not self.eager_steps
        if not as_requested or int(self._model.optimizer.iterations) != steps:
            raise TfdynoError(
                f"{steps} steps in {mode} mode were requested, but "
                f"{int(self._model.optimizer.iterations)} ran, {self.eager_steps} of them eagerly, "
                f"with {self.traces} traces"
            )

    def check_device(self, requested: str) -> str:
        """Where the weights and the arithmetic were."""
        arithmetic = self._devices
        weights = {weight.value.device for weight in self._model.trainable_weights}
        seen = sorted({devices.short_name(device) for device in arithmetic | weights})
        if not arithmetic or seen != [devices.short_name(requested)]:
            where = " and ".join(seen) if arithmetic else "a device that could not be observed"
            raise TfdynoError(
                f"{devices.short_name(requested)} was requested, but training ran on {where}"
            )
        return seen[0]


def check_loss(losses: Sequence[float]) -> None:
    if not all(map(math.isfinite, losses)):
        raise TfdynoError(f"the loss is not finite: {list(losses)}")


def check_against_cpu(model: Any, images: Any) -> None:
    """An accelerator can be fast and wrong, so the CPU repeats one prediction."""
    on_device = tf.nn.softmax(model(images)).numpy()
    with tf.device(devices.HOST):
        on_cpu = tf.nn.softmax(model(images)).numpy()
    error = np.abs(on_device - on_cpu).max()
    if not error <= _PROBABILITY_TOLERANCE:
        raise TfdynoError(f"the device's predictions differ from the CPU's by up to {error:.3g}")
