"""Trains a convolutional classifier of small colour images."""

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers


def make_dataset(count):
    rng = np.random.default_rng(31)
    images = rng.integers(0, 256, (count, 32, 32, 3), dtype="uint8")
    return (
        tf.data.Dataset.from_tensor_slices((images, rng.integers(0, 10, count)))
        .shuffle(count)
        .batch(128, drop_remainder=True)
        .map(lambda x, y: (tf.cast(x, tf.float32) / 255, y), num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )


def main():
    model = tf.keras.Sequential(
        [
            layers.Input((32, 32, 3)),
            layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
            layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.Conv2D(64, 3, strides=2, padding="same", activation="relu"),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    model.fit(make_dataset(8192), epochs=7, verbose=2)


if __name__ == "__main__":
    main()
