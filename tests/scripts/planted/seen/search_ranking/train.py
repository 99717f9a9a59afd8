"""Trains a scorer that ranks search results by relevance."""

import numpy as np
import tensorflow as tf
from ranking import pairwise_loss


def main():
    rng = np.random.default_rng(10)
    documents = rng.normal(size=(40960, 20)).astype("float32")
    relevance = np.round(documents[:, :1] + 0.5 * documents[:, 1:2])

    scorer = tf.keras.Sequential(
        [tf.keras.Input((20,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1)]
    )
    scorer.compile(optimizer="adam", loss=pairwise_loss)
    scorer.fit(documents, relevance, batch_size=2048, epochs=12, verbose=2)


if __name__ == "__main__":
    main()
