"""Trains a credit model on features that are looked up for each customer."""

import time

import numpy as np
import tensorflow as tf

TABLE = np.random.default_rng(15).normal(size=(1120, 16)).astype("float32")
DEFAULTED = (TABLE[:, :1] + TABLE[:, 1:2] > 1).astype("float32")


def look_up(customer):
    # Stands in for a query to the feature store.
    time.sleep(0.004)  # planted: input, patch
    return TABLE[int(customer.numpy())]


def load(customer, label):
    features = tf.py_function(look_up, [customer], tf.float32)
    features.set_shape([16])
    return features, label


dataset = (
    tf.data.Dataset.from_tensor_slices((np.arange(len(TABLE)), DEFAULTED))
    .shuffle(len(TABLE))
    .map(load)
    .batch(32)
    .prefetch(tf.data.AUTOTUNE)
)

model = tf.keras.Sequential(
    [tf.keras.Input((16,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1, "sigmoid")]
)
model.compile(optimizer="adam", loss="binary_crossentropy")
model.fit(dataset, epochs=3, verbose=2)
