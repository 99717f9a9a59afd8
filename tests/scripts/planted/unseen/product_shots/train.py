"""Trains a classifier of product pictures in short epochs."""

import tempfile
from pathlib import Path

import keras
import tensorflow as tf

BUFFER_SIZE = 4096


def write_pictures(folder, count):
    paths = [str(Path(folder) / f"{number}.jpg") for number in range(count)]
    for path in paths:
        picture = tf.image.resize(tf.random.uniform((12, 12, 3), 0, 255), (256, 256))
        tf.io.write_file(path, tf.io.encode_jpeg(tf.cast(picture, tf.uint8)))
    return paths


def load(path, label):
    picture = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
    return tf.image.resize(picture, [24, 24]) / 127.5 - 1, label


with tempfile.TemporaryDirectory() as folder:
    paths = write_pictures(folder, 40) * 300
    ds = tf.data.Dataset.from_tensor_slices((paths, [i % 4 for i in range(len(paths))]))
    ds = ds.map(load, num_parallel_calls=tf.data.AUTOTUNE)
    ds = ds.shuffle(buffer_size=BUFFER_SIZE, seed=29)  # planted: input, patch
    ds = ds.take(400).batch(20).prefetch(tf.data.AUTOTUNE)

    picture = keras.Input((24, 24, 3))
    hidden = keras.layers.Dense(32, activation="relu")(keras.layers.Flatten()(picture))
    model = keras.Model(picture, keras.layers.Dense(4, activation="softmax")(hidden))
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    model.fit(ds, epochs=8, verbose=2)
