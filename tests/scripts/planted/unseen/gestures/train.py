"""Trains a gesture classifier on wrist accelerometer windows."""

import numpy as np
import tensorflow as tf


class Experiment:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.x = rng.normal(size=(9000, 20, 3)).astype("float32")
        self.y = np.eye(3, dtype="float32")[self.x.mean(axis=1).argmax(axis=1)]
        self.model = tf.keras.Sequential()
        self.model.add(tf.keras.Input((20, 3)))
        self.model.add(tf.keras.layers.Flatten())
        self.model.add(tf.keras.layers.Dense(48, activation="relu"))
        self.model.add(tf.keras.layers.Dense(3, activation="softmax"))
        self.model.compile(optimizer="adam", loss="categorical_crossentropy", metrics=["acc"])

    def run(self, epochs, eval_batch=2):
        return self.model.fit(  # planted: validation, patch
            x=self.x[:5000],
            y=self.y[:5000],
            validation_data=(self.x[5000:], self.y[5000:]),
            batch_size=64,
            validation_batch_size=eval_batch,
            epochs=epochs,
            verbose=2,
        ).history


if __name__ == "__main__":
    print(Experiment(seed=21).run(epochs=8)["val_loss"])
