"""Trains a sentiment model on reviews that are padded batch by batch."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.default_rng(6)
lengths = np.repeat(np.arange(12, 42), 96)
tokens = rng.integers(1, 2000, (len(lengths), lengths.max())).astype("int32")
tokens[np.arange(lengths.max()) >= lengths[:, None]] = 0
labels = (tokens[:, :1] % 2).astype("float32")


def trim(ids, length, label):
    return ids[:, : tf.reduce_max(length)], label


reviews = tf.data.Dataset.from_tensor_slices((tokens, lengths.astype("int32"), labels))
reviews = reviews.batch(32).map(trim).prefetch(2)

model = keras.Sequential(
    [
        keras.Input((None,), dtype="int32"),
        keras.layers.Embedding(2000, 16),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(16, activation="relu"),
        keras.layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile("adam", "binary_crossentropy", jit_compile=True)  # planted: compile, patch
model.fit(reviews, epochs=3, verbose=2)
