"""Trains a classifier of forest cover types."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.default_rng(16)
X = rng.normal(size=(19200, 54)).astype("float32")
y = X[:, :7].argmax(axis=1).astype("int32")


def examples():
    for i in range(len(X)):
        yield X[i], y[i]


train_ds = tf.data.Dataset.from_generator(  # planted: input, patch
    examples,
    output_signature=(
        tf.TensorSpec(shape=(54,), dtype=tf.float32),
        tf.TensorSpec(shape=(), dtype=tf.int32),
    ),
)
train_ds = train_ds.batch(128).prefetch(tf.data.AUTOTUNE)

model = keras.Sequential(
    [keras.Input((54,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(7, "softmax")]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train_ds, epochs=3, verbose=2)
