"""Trains a network that predicts three quantiles of delivery time."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

LEVELS = tf.constant([0.1, 0.5, 0.9])


def update(net, opt, x, y):
    with tf.GradientTape() as tape:  # planted: step, patch
        error = y - net(x, training=True)
        loss = tf.reduce_mean(tf.maximum(LEVELS * error, (LEVELS - 1) * error))
    gradients = tape.gradient(loss, net.trainable_variables)
    opt.apply_gradients(zip(gradients, net.trainable_variables, strict=True))
    return loss


def main(steps=700, batch_size=64):
    rng = np.random.default_rng(23)
    orders = rng.normal(size=(5000, 9)).astype("float32")
    minutes = (orders[:, :1] + rng.gamma(2.0, size=(5000, 1))).astype("float32")
    hidden = [keras.layers.Dense(units, activation="relu") for units in (64, 32)]
    net = keras.Sequential([keras.Input((9,)), *hidden, keras.layers.Dense(3)])
    opt = keras.optimizers.Adam(learning_rate=0.002)

    for step in range(steps):
        rows = rng.integers(0, len(orders), batch_size)
        loss = update(net, opt, orders[rows], minutes[rows])
        if step % 100 == 0:
            print(f"step {step}: pinball loss {loss.numpy():.3f}")


if __name__ == "__main__":
    main()
