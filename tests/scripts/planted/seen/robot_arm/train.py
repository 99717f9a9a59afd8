"""Trains a network that maps joint states of a robot arm to torques."""

import keras
import numpy as np

rng = np.random.default_rng(9)
states = rng.normal(size=(1024, 21)).astype("float32")
torques = np.sin(states[:, :7]) * states[:, 7:14]

model = keras.Sequential(
    [
        keras.Input((21,)),
        keras.layers.Dense(512, activation="relu"),
        keras.layers.Dense(512, activation="relu"),
        keras.layers.Dense(7),
    ]
)
optimizer = keras.optimizers.Muon(learning_rate=1e-3)  # planted: step
model.compile(optimizer=optimizer, loss="mse")
model.fit(states, torques, batch_size=16, epochs=3, verbose=2)
