"""Trains a classifier of DNA reads from hashed k-mer counts."""

from zlib import crc32

import keras
import numpy as np

BINS = 256
rng = np.random.default_rng(13)
alphabet = np.frombuffer(b"ACGT", dtype="uint8")
reads = [rng.choice(alphabet, 6000).tobytes() for _ in range(512)]
species = rng.integers(0, 4, len(reads))


def profile(read):
    starts = range(len(read) - 5)
    counts = np.bincount([crc32(read[i : i + 6]) % BINS for i in starts])  # planted: input
    vector = np.zeros(BINS, dtype="float32")
    vector[: len(counts)] = counts
    return vector * BINS / len(read)


def batches(size):
    while True:
        chosen = rng.integers(0, len(reads), size)
        yield np.stack([profile(reads[i]) for i in chosen]), species[chosen]


model = keras.Sequential(
    [keras.Input((BINS,)), keras.layers.Dense(32, "relu"), keras.layers.Dense(4, "softmax")]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
model.fit(batches(32), steps_per_epoch=100, epochs=4, verbose=2)
