"""Trains an autoencoder of embeddings with a compiled hand-written loop."""

import numpy as np
import tensorflow as tf
from tensorflow import keras


class Trainer:
    def __init__(self, width):
        hidden = [keras.layers.Dense(units, activation="relu") for units in (256, 192, 256)]
        self.model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(width)])
        self.optimizer = keras.optimizers.Adam()
        self.optimizer.build(self.model.trainable_variables)

    @tf.function
    def step(self, batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.model(batch, training=True) - batch))
        variables = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(loss, variables), variables)
        return loss


vectors = np.random.default_rng(32).standard_normal((25600, 256), dtype="float32")
dataset = tf.data.Dataset.from_tensor_slices(vectors).batch(512, drop_remainder=True).cache()
dataset = dataset.shuffle(50).prefetch(tf.data.AUTOTUNE)

trainer = Trainer(256)
for epoch in range(16):
    for batch in dataset:
        loss = trainer.step(batch)
    print(f"epoch {epoch}: loss {float(loss):.4f}")
