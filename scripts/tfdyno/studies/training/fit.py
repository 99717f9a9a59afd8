"""Measures one training case."""

import math
import time
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfdyno.datasets.manifest import Manifest
from tfdyno.learning import devices, models, pipelines, proof
from tfdyno.measure.format import Case, Replicate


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
    return train(case, data, devices.find(case.device))


def train(case: Case, data: Path, device: str) -> Replicate:
    manifest = Manifest.load(data)
    batch_size, epochs, seed = (case.settings[key] for key in ("batch_size", "epochs", "seed"))
    examples = manifest.examples["train"]
    steps = case.settings["steps"]
    steps = math.ceil(examples / batch_size) if steps == "all" else steps

    started = time.perf_counter()
    keras.utils.set_random_seed(seed)
    with tf.device(devices.HOST):
        loaded = pipelines.load_split(data, "train", batch_size)
        training = pipelines.for_training(loaded, examples, batch_size, seed)
        testing = pipelines.scaled(pipelines.load_split(data, "test", batch_size))
    with tf.device(device):
        model = models.build(case.workload, manifest.shape, manifest.classes)
        witness = proof.Witness(model)
        models.prepare(model, case.variant)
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
        if ran_on != "cpu":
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
        ran_on=ran_on,
        values={"first_loss": [watch.first_loss], "loss": watch.losses, "accuracy": [accuracy]},
    )
