"""Trains a click model on advert ids and a few numeric features."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers, regularizers

ADVERTS = 100_000

rng = np.random.default_rng(11)
ids = rng.integers(0, ADVERTS, 12800).astype("int32")
context = rng.normal(size=(12800, 8)).astype("float32")
clicked = (context[:, :1] > 0.5).astype("float32")

advert_in = keras.Input((), dtype="int32")
context_in = keras.Input((8,))
advert = layers.Embedding(  # planted: step
    input_dim=ADVERTS,
    output_dim=64,
    embeddings_regularizer=regularizers.L2(1e-6),
    name="advert_embedding",
)(advert_in)
hidden = layers.Dense(32, activation="relu")(layers.Concatenate()([advert, context_in]))
model = keras.Model([advert_in, context_in], layers.Dense(1, activation="sigmoid")(hidden))

model.compile(optimizer=keras.optimizers.SGD(0.05), loss="binary_crossentropy")
model.fit([ids, context], clicked, batch_size=128, epochs=4, verbose=2)
