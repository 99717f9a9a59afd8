"""Trains a dense classifier of particle collisions."""

import keras
import numpy as np

rng = np.random.default_rng(30)
x = rng.standard_normal((45056, 256), dtype="float32")
y = (x[:, :1] * x[:, 1:2] + x[:, 2:3] > 0).astype("float32")

model = keras.Sequential([keras.Input((256,))])
for _ in range(5):
    model.add(keras.layers.Dense(256, activation="relu"))
model.add(keras.layers.Dense(1, activation="sigmoid"))
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])

model.fit(
    x[:40960],
    y[:40960],
    batch_size=512,
    epochs=7,
    validation_data=(x[40960:], y[40960:]),
    validation_batch_size=2048,
    verbose=2,
)
