"""Trains a recommender on film ratings."""

import numpy as np
from recommender import build
from tensorflow import keras

USERS, FILMS, RATINGS = 6000, 4000, 204_800

rng = np.random.default_rng(33)
users = rng.integers(0, USERS, RATINGS).astype("int32")
films = rng.integers(0, FILMS, RATINGS).astype("int32")
stars = (users % 3 + films % 3 + 1).astype("float32").reshape(-1, 1)

model = build(USERS, FILMS)
model.compile(optimizer=keras.optimizers.SGD(0.02), loss="mse")
model.fit([users, films], stars, batch_size=2048, epochs=10, verbose=2)
