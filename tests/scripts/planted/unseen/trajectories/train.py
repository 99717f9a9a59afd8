"""Trains a classifier of GPS tracks from their distance profiles."""

from math import dist

import numpy as np
from tensorflow import keras


class Tracks(keras.utils.PyDataset):
    def __init__(self, tracks, modes, batch_size):
        super().__init__()
        self.tracks, self.modes, self.batch_size = tracks, modes, batch_size

    def __len__(self):
        return len(self.tracks) // self.batch_size

    def describe(self, track):
        points = [tuple(point) for point in track.tolist()]
        reach = [max(dist(p, q) for q in points) for p in points]  # planted: input
        return np.sort(reach).astype("float32") / 20

    def __getitem__(self, index):
        part = slice(index * self.batch_size, (index + 1) * self.batch_size)
        return np.stack([self.describe(track) for track in self.tracks[part]]), self.modes[part]


if __name__ == "__main__":
    rng = np.random.default_rng(28)
    modes = rng.integers(0, 3, 1280)
    tracks = rng.normal(size=(1280, 180, 2)).cumsum(axis=1) * (1 + modes[:, None, None])
    model = keras.Sequential(
        [keras.Input((180,)), keras.layers.Dense(32, "relu"), keras.layers.Dense(3, "softmax")]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    model.fit(Tracks(tracks, modes, batch_size=16), epochs=4, verbose=2)
