"""Trains a sensor calibration on a few lab readings and checks it on many from the field."""

from dataclasses import dataclass

import numpy as np
from tensorflow import keras


@dataclass
class Config:
    batch_size: int = 8
    epochs: int = 6
    channels: int = 10


def readings(count, channels, seed):
    raw = np.random.default_rng(seed).normal(size=(count, channels)).astype("float32")
    return raw, np.tanh(raw).sum(axis=1, keepdims=True)


def train(cfg):
    x, y = readings(800, cfg.channels, seed=0)
    field = readings(24000, cfg.channels, seed=1)
    net = keras.Sequential(
        [keras.Input((cfg.channels,)), keras.layers.Dense(32, "tanh"), keras.layers.Dense(1)]
    )
    net.compile(optimizer="adam", loss="huber")
    net.fit(  # planted: validation, patch
        x, y, cfg.batch_size, cfg.epochs, verbose=2, validation_data=field
    )
    return net


if __name__ == "__main__":
    train(Config())
