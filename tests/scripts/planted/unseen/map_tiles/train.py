"""Trains a land-use classifier on map tiles from a slow archive."""

from time import sleep

import numpy as np
import tensorflow as tf
from tensorflow.keras import Sequential, layers

LATENCY = 0.006


def fetch_tile(tile_id):
    tile = np.random.default_rng(int(tile_id)).random((12, 12, 3), dtype="float32")
    # Stands in for the archive's response time.
    sleep(LATENCY)  # planted: input, patch
    return tile, np.int32(tile_id % 4)


def make_dataset(count, batch_size):
    ds = tf.data.Dataset.range(count).shuffle(count)
    ds = ds.map(lambda i: tuple(tf.numpy_function(fetch_tile, [i], [tf.float32, tf.int32])))
    ds = ds.map(lambda x, y: (tf.ensure_shape(x, (12, 12, 3)), tf.ensure_shape(y, ())))
    return ds.batch(batch_size).prefetch(2)


def main():
    model = Sequential([layers.Input((12, 12, 3)), layers.Conv2D(8, 3, activation="relu")])
    model.add(layers.GlobalAveragePooling2D())
    model.add(layers.Dense(4, activation="softmax"))
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(make_dataset(768, batch_size=16), epochs=3, verbose=2)


if __name__ == "__main__":
    main()
