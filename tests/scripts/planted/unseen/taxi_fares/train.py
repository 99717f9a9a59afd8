"""Trains a regressor for taxi fares."""

import numpy as np
from pipeline import as_dataset
from tensorflow import keras

rng = np.random.default_rng(26)
trips = rng.random((14080, 12), dtype="float32")
fares = 3 + 20 * trips[:, :1] + 5 * trips[:, 1:2]

inputs = keras.Input((12,))
hidden = keras.layers.Dense(64, activation="relu")(inputs)
model = keras.Model(inputs, keras.layers.Dense(1)(hidden))
model.compile(optimizer=keras.optimizers.RMSprop(0.01), loss="mae")
model.fit(as_dataset(trips, fares, batch_size=256), epochs=4, verbose=2)
