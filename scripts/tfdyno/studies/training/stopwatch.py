"""Times `fit` from inside, with no work of its own in a steady step."""

import math
import time
from contextlib import ExitStack
from typing import Any

import keras
import tensorflow as tf

from tfdyno.studies.training.gpu_meter import GpuMeter


class Stopwatch(keras.callbacks.Callback):
    """An epoch ends where its validation begins."""

    def __init__(self, early_calls: int, meter: GpuMeter | None) -> None:
        super().__init__()
        self.epochs: list[float] = []
        self.first_call = self.early_loss = math.nan
        self._early_calls, self._meter = early_calls, meter
        self._metering = ExitStack()

    def on_train_begin(self, logs: Any = None) -> None:
        # A batch callback would stay for every step. This wrapper removes itself.
        model, calls = self.model, 0
        train_function = model.train_function

        def early_call(iterator: Any) -> Any:
            nonlocal calls
            logs = train_function(iterator)
            self.early_loss = float(logs["loss"])  # the mean so far
            calls += 1
            if calls == 1:
                self.first_call = self._elapsed()
            if calls == self._early_calls:
                model.train_function = train_function
            return logs

        model.train_function = early_call

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._meter and self.epochs:
            self._metering.enter_context(self._meter.watching())
        self._started = time.perf_counter()

    def on_test_begin(self, logs: Any = None) -> None:
        self.epochs.append(self._elapsed())
        self._metering.close()

    def _elapsed(self) -> float:
        # A GPU may still be updating the weights after it has delivered the loss.
        tf.test.experimental.sync_devices()
        return time.perf_counter() - self._started
