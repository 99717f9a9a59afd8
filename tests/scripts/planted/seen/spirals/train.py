"""Trains a classifier of three spirals with a hand-written loop."""

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

rng = np.random.default_rng(3)
labels = rng.integers(0, 3, 4480)
radius = rng.random(4480)
angle = 4 * radius + labels * 2 * np.pi / 3
points = np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).astype("float32")
dataset = tf.data.Dataset.from_tensor_slices((points, labels)).shuffle(1024).batch(32)

model = tf.keras.Sequential(
    [layers.Input((2,)), layers.Dense(64, "relu"), layers.Dense(64, "relu"), layers.Dense(3)]
)
loss_fn = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
optimizer = tf.keras.optimizers.Adam(3e-3)

for epoch in range(5):
    for x_batch, y_batch in dataset:
        with tf.GradientTape() as tape:  # planted: step, patch
            logits = model(x_batch, training=True)
            loss = loss_fn(y_batch, logits)
        grads = tape.gradient(loss, model.trainable_weights)
        optimizer.apply_gradients(zip(grads, model.trainable_weights, strict=True))
    print(f"epoch {epoch}: loss {float(loss):.4f}")
