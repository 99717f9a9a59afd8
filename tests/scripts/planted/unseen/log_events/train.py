"""Trains an anomaly detector on sequences of log events."""

import keras
import numpy as np
from keras import layers


class Detector(keras.Model):
    def __init__(self, vocabulary):
        super().__init__()
        self.embed = layers.Embedding(vocabulary, 16)
        self.attend = layers.MultiHeadAttention(num_heads=8, key_dim=64)  # planted: step
        self.pool = layers.GlobalAveragePooling1D()
        self.hidden = layers.Dense(16, activation="relu")
        self.score = layers.Dense(1, activation="sigmoid")

    def call(self, events):
        x = self.embed(events)
        x = x + self.attend(x, x)
        return self.score(self.hidden(self.pool(x)))


events = np.random.default_rng(27).integers(0, 300, (480, 192)).astype("int32")
anomalous = (events == 7).any(axis=1, keepdims=True).astype("float32")

detector = Detector(vocabulary=300)
detector.compile(optimizer="adam", loss="binary_crossentropy")
detector.fit(events, anomalous, batch_size=16, epochs=3, verbose=2)
