"""Trains an autoencoder of infrared spectra."""

import keras
import numpy as np
from runtime import configure

configure(seed=24)

spectra = np.random.rand(2304, 400).astype("float32")

inputs = keras.Input(shape=(400,))
x = inputs
for units in (384, 128, 384):
    x = keras.layers.Dense(units, activation="relu")(x)
outputs = keras.layers.Dense(400)(x)

autoencoder = keras.Model(inputs, outputs)
autoencoder.compile(optimizer=keras.optimizers.Adam(1e-3), loss="mse")
autoencoder.fit(spectra, spectra, batch_size=96, epochs=4, verbose=2)
