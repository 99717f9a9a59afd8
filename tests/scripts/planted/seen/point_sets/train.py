"""Trains a set network that estimates the spread of point clouds of any size."""

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential(
    [
        tf.keras.Input((None, 3)),
        tf.keras.layers.Dense(32, activation="relu"),
        tf.keras.layers.GlobalAveragePooling1D(),
        tf.keras.layers.Dense(16, activation="relu"),
        tf.keras.layers.Dense(1),
    ]
)
optimizer = tf.keras.optimizers.Adam()
optimizer.build(model.trainable_variables)


@tf.function
def train_step(points, spread):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(points, training=True) - spread) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    return loss


rng = np.random.default_rng(7)
batches = []
for size in rng.permutation(np.arange(20, 95)):
    spread = rng.uniform(0.5, 2.0, (16, 1)).astype("float32")
    cloud = rng.normal(size=(16, size, 3)).astype("float32") * spread[:, :, None]
    batches.append((tf.constant(cloud), tf.constant(spread)))

for epoch in range(3):
    for points, target in batches:
        loss = train_step(points, target)  # planted: compile
    print("epoch", epoch, "loss", loss.numpy())
