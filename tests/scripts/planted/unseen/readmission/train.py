"""Trains a risk score for hospital readmission."""

import keras
import numpy as np
from reports import Concordance

rng = np.random.default_rng(20)
patients = rng.normal(size=(15000, 18)).astype("float32")
returned = (patients[:, 0] + rng.normal(size=15000) > 0).astype("float32")

model = keras.Sequential(
    [keras.Input((18,)), keras.layers.Dense(32, "relu"), keras.layers.Dense(1, "sigmoid")]
)
model.compile("adam", "binary_crossentropy")
callbacks = [
    keras.callbacks.LearningRateScheduler(lambda epoch: 0.003 * 0.9**epoch),
    Concordance(patients[5000:], returned[5000:]),
    keras.callbacks.TerminateOnNaN(),
]
model.fit(patients[:5000], returned[:5000], 100, epochs=12, callbacks=callbacks, verbose=2)
