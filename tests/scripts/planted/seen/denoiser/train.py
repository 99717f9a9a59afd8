"""Trains a denoising autoencoder on sensor readings."""

import numpy as np
from trainer import Trainer


def main():
    rng = np.random.default_rng(4)
    clean = (rng.normal(size=(6400, 6)) @ rng.normal(size=(6, 40))).astype("float32")
    noisy = clean + rng.normal(0, 0.3, clean.shape).astype("float32")
    Trainer(width=40).run(noisy, clean, epochs=6)


if __name__ == "__main__":
    main()
