"""The networks. Each ends in logits."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers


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
