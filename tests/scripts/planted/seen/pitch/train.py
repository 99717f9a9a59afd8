"""Trains a pitch estimator on the autocorrelation of short recordings."""

import numpy as np
import tensorflow as tf
from audio import LAGS, autocorrelation


def to_features(wave, pitch):
    features = tf.numpy_function(autocorrelation, [wave], tf.float32)
    return tf.ensure_shape(features, [LAGS]), pitch


def main():
    pitches = np.random.default_rng(18).uniform(0.1, 1.0, (1280, 1)).astype("float32")
    waves = np.sin(pitches * np.arange(1024)).astype("float32")
    data = tf.data.Dataset.from_tensor_slices((waves, pitches)).map(to_features)

    model = tf.keras.Sequential(
        [tf.keras.Input((LAGS,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1)]
    )
    model.compile(loss="mae", optimizer="adam")
    model.fit(data.batch(32).prefetch(1), epochs=3, verbose=2)


if __name__ == "__main__":
    main()
