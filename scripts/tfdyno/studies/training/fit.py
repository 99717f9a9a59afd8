"""Measures one training case."""

import math
import time
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfdyno.datasets.manifest import Manifest
from tfdyno.errors import TfdynoError
from tfdyno.measure.format import Case, Replicate
from tfdyno.studies.training import inputs, models, proof

_LEARNING_RATE = 0.001
_HOST = "/CPU:0"


class Stopwatch(keras.callbacks.Callback):
    # Otherwise Keras waits for the device after every step, which a bare `fit` does not.
    async_safe = True

    def __init__(self) -> None:
        super().__init__()
        self.epochs: list[float] = []
        self.losses: list[float] = []
        self.first_step = self.first_loss = math.nan

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch == 0 and not self.epochs:
            self.first_loss = float(logs["loss"])
            self.first_step = time.perf_counter() - self._started

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.losses.append(float(logs["loss"]))
        # A GPU may still be updating the weights after it has delivered the loss.
        tf.test.experimental.sync_devices()
        self.epochs.append(time.perf_counter() - self._started)


def measure(case: Case, data: Path | None) -> Replicate:
    assert data
    devices = tf.config.list_logical_devices(case.device.upper())
    if not devices:
        raise TfdynoError(
            "the driver shows a GPU, but TensorFlow cannot use it. "
            "Check that the driver supports CUDA 12; TensorFlow's own reason is in the log"
        )
    return train(case, data, devices[0].name)


def train(case: Case, data: Path, device: str) -> Replicate:
    manifest = Manifest.load(data)
    batch_size, epochs, seed = (case.settings[key] for key in ("batch_size", "epochs", "seed"))
    examples = manifest.examples["train"]
    steps = case.settings["steps"]
    steps = math.ceil(examples / batch_size) if steps == "all" else steps

    started = time.perf_counter()
    keras.utils.set_random_seed(seed)
    with tf.device(_HOST):
        shuffled = inputs.examples(data, "train").shuffle(examples, seed=seed)
        training = inputs.batches(shuffled, batch_size, endless=True)
        testing = inputs.batches(inputs.examples(data, "test"), batch_size)
    with tf.device(device):
        model = models.build(case.workload, manifest.shape, manifest.classes)
        witness = proof.Witness(model)
        model.compile(
            optimizer=keras.optimizers.Adam(_LEARNING_RATE),
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
            run_eagerly=case.variant == "eager",
            jit_compile=False,  # the default depends on whether there is a GPU
        )
        witness.watch_first_step()
        setup = time.perf_counter() - started

        watch = Stopwatch()
        model.fit(
            training,
            epochs=epochs,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[watch],
        )
        witness.check_mode(case.variant, epochs * steps)
        ran_on = witness.check_device(device)
        test_loss, accuracy = model.evaluate(testing, verbose=0)
        proof.check_loss([watch.first_loss, *watch.losses, test_loss])
        if ran_on != "cpu:0":
            proof.check_against_cpu(model, next(iter(testing))[0])

    return Replicate(
        timings={
            "setup": [setup],
            "first": [watch.first_step],
            "first_epoch": watch.epochs[:1],
            "steady": watch.epochs[1:],
        },
        work=steps * batch_size,
        unit="examples/s",
        ran_on="cpu" if ran_on == "cpu:0" else ran_on,
        values={"first_loss": [watch.first_loss], "loss": watch.losses, "accuracy": [accuracy]},
    )
