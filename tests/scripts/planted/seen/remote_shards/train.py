"""Trains a fraud detector on shards that come from a slow store."""

import keras
from shards import Shards

model = keras.Sequential(
    [
        keras.Input((24,)),
        keras.layers.Dense(64, activation="relu"),
        keras.layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="rmsprop", loss="binary_crossentropy", metrics=["accuracy"])
model.fit(Shards(count=120), epochs=3, verbose=2)
