"""Trains a one-step forecaster of hourly demand and rolls it forward."""

import numpy as np
import tensorflow as tf

WINDOW = 48
HORIZON = 200

hours = np.arange(5000)
noise = np.random.default_rng(2).normal(0, 0.1, len(hours))
demand = (np.sin(hours * 2 * np.pi / 24) + noise).astype("float32")
windows = np.stack([demand[i : i + WINDOW] for i in range(len(demand) - WINDOW)])

model = tf.keras.Sequential(
    [
        tf.keras.Input((WINDOW,)),
        tf.keras.layers.Dense(32, activation="tanh"),
        tf.keras.layers.Dense(1),
    ]
)
model.compile(optimizer="adam", loss="mse")
model.fit(windows, demand[WINDOW:], batch_size=64, epochs=3, verbose=2)

history = list(demand[-WINDOW:])
for _ in range(HORIZON):
    recent = np.array(history[-WINDOW:], dtype="float32").reshape(1, WINDOW)
    value = model.predict(recent, verbose=0)[0, 0]  # planted: predict, patch
    history.append(value)
print("peak demand ahead:", max(history[WINDOW:]))
