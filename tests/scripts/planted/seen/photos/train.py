"""Trains a thumbnail classifier on a random part of a photo collection in each epoch."""

import tensorflow as tf
from tensorflow.keras import layers

tf.random.set_seed(17)
sketches = tf.image.resize(tf.random.uniform((50, 16, 16, 3), maxval=255), (256, 256))
photos = tf.stack([tf.io.encode_jpeg(image) for image in tf.cast(sketches, tf.uint8)])


def decode(index):
    image = tf.io.decode_jpeg(photos[index % 50], channels=3)
    return tf.image.resize(image, (32, 32)) / 255.0, index % 5


dataset = (
    tf.data.Dataset.range(20000)
    .map(decode, num_parallel_calls=tf.data.AUTOTUNE)
    .shuffle(5000)  # planted: input, patch
    .batch(32)
    .take(15)
    .prefetch(tf.data.AUTOTUNE)
)

model = tf.keras.Sequential(
    [
        layers.Input((32, 32, 3)),
        layers.Conv2D(8, 3, strides=2, activation="relu"),
        layers.Flatten(),
        layers.Dense(5, activation="softmax"),
    ]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
model.fit(dataset, epochs=7, verbose=2)
