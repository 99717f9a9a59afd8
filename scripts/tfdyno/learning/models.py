"""The networks. Each ends in logits."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

_LEARNING_RATE = 0.001


def _cnn() -> list[Any]:
    return [
        layers.Conv2D(32, 3, activation="relu"),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPool2D(2),
        layers.Flatten(),
        layers.Dense(128, activation="relu"),
    ]


def _mlp() -> list[Any]:
    return [layers.Flatten(), layers.Dense(128, activation="relu")]


_HIDDEN_LAYERS = {"cnn": _cnn, "mlp": _mlp}


def build(name: str, shape: Sequence[int], classes: int) -> Any:
    hidden = _HIDDEN_LAYERS[name]()
    return keras.Sequential([keras.Input(tuple(shape)), *hidden, layers.Dense(classes)], name=name)


def prepare(model: Any, mode: str) -> None:
    model.compile(
        optimizer=keras.optimizers.Adam(_LEARNING_RATE),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
        run_eagerly=mode == "eager",
        jit_compile=False,  # the default depends on whether there is a GPU
    )
