"""Trains a churn classifier on customer features."""

import numpy as np
from tensorflow import keras


class RankMonitor(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.ranks = []

    def on_epoch_end(self, epoch, logs=None):
        print(f"epoch {epoch}: loss {logs['loss']:.4f}, effective rank {self.ranks[-1]:.1f}")

    def on_train_batch_end(self, batch, logs=None):  # planted: callback
        kernel = self.model.get_layer("hidden").get_weights()[0]
        _, spectrum, _ = np.linalg.svd(kernel)
        self.ranks.append(spectrum.sum() / spectrum[0])


rng = np.random.default_rng(0)
x = rng.normal(size=(6400, 30)).astype("float32")
y = (x[:, 0] + x[:, 1] * x[:, 2] > 0).astype("float32")

model = keras.Sequential(
    [
        keras.Input((30,)),
        keras.layers.Dense(256, activation="relu"),
        keras.layers.Dense(256, activation="relu", name="hidden"),
        keras.layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="adam", loss="binary_crossentropy")
model.fit(x, y, batch_size=32, epochs=4, callbacks=[RankMonitor()], verbose=0)
