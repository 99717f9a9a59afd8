"""Trains a one-dimensional convolutional classifier of heartbeats and scores new ones."""

import keras
import numpy as np
from keras import layers


def recordings(count, seed):
    signals = np.random.default_rng(seed).standard_normal((count, 64, 12), dtype="float32")
    return signals, signals[:, :, :5].mean(axis=1).argmax(axis=1)


def build():
    inputs = keras.Input((64, 12))
    x = layers.Conv1D(64, 5, strides=2, padding="same", activation="relu")(inputs)
    x = layers.Conv1D(64, 3, strides=2, padding="same", activation="relu")(x)
    x = layers.Conv1D(64, 3, padding="same", activation="relu")(x)
    x = layers.Conv1D(96, 3, strides=2, padding="same", activation="relu")(x)
    x = layers.GlobalAveragePooling1D()(x)
    return keras.Model(inputs, layers.Dense(5, activation="softmax")(x))


if __name__ == "__main__":
    model = build()
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    x, y = recordings(15360, seed=34)
    stop = keras.callbacks.EarlyStopping(monitor="loss", patience=3)
    model.fit(x, y, batch_size=256, epochs=7, callbacks=[stop], verbose=2)
    new, truth = recordings(2048, seed=35)
    scores = model.predict(new, batch_size=512, verbose=0)
    print("accuracy on new beats:", (scores.argmax(axis=1) == truth).mean())
