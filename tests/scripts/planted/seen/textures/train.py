"""Trains a small convolutional classifier of textures."""

import numpy as np
from network import texture_net

rng = np.random.default_rng(8)
images = rng.random((768, 24, 24, 3), dtype="float32")
labels = rng.integers(0, 6, 768)

model = texture_net(classes=6)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(images, labels, batch_size=32, epochs=3, verbose=2)
