"""Trains a classifier of wine quality from lab measurements."""

import keras
import numpy as np
from keras import layers


def build_model(classes):
    inputs = keras.Input(shape=(11,))
    x = layers.Dense(48, activation="relu")(inputs)
    x = layers.Dense(24, activation="relu")(x)
    model = keras.Model(inputs, layers.Dense(classes, activation="softmax")(x))
    model.compile(  # planted: step, patch
        optimizer=keras.optimizers.Adam(learning_rate=2e-3),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
        run_eagerly=True,
    )
    return model


if __name__ == "__main__":
    measurements = np.random.default_rng(5).normal(size=(4800, 11)).astype("float32")
    quality = measurements[:, :5].argmax(axis=1)
    build_model(5).fit(measurements, quality, 32, 4, verbose=2)
