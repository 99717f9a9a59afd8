"""Trains a regressor for house prices."""

import keras
import numpy as np

rng = np.random.default_rng(1)
features = rng.normal(size=(12000, 13)).astype("float32")
prices = features @ rng.normal(size=(13, 1)).astype("float32")

model = keras.Sequential()
model.add(keras.Input(shape=(13,)))
model.add(keras.layers.Dense(64, activation="relu"))
model.add(keras.layers.Dense(32, activation="relu"))
model.add(keras.layers.Dense(1))
model.compile("adam", "mse", metrics=["mae"])

history = model.fit(  # planted: validation, patch
    features,
    prices,
    batch_size=128,
    epochs=7,
    validation_split=0.2,
    validation_batch_size=1,
    verbose=2,
)
print("best validation error:", min(history.history["val_mae"]))
