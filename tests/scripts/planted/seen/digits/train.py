"""Trains a dense classifier of 16 by 16 digits."""

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers, mixed_precision

mixed_precision.set_global_policy("mixed_float16")  # planted: step, patch

rng = np.random.default_rng(12)
pixels = rng.random((2816, 256), dtype="float32")
digits = pixels[:, :10].argmax(1)

model = tf.keras.Sequential(
    [
        layers.Input((256,)),
        layers.Dense(512, activation="relu"),
        layers.Dense(512, activation="relu"),
        layers.Dense(10),
        layers.Activation("softmax", dtype="float32"),
    ]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(pixels, digits, epochs=3, batch_size=128, verbose=2)
