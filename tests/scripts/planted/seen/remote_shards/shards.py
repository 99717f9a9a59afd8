import time

import keras
import numpy as np


class Shards(keras.utils.PyDataset):
    def __init__(self, count, **kwargs):
        super().__init__(**kwargs)
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        # Stands in for the round trip to the store.
        time.sleep(0.04)  # planted: input, patch
        rows = np.random.default_rng(index).normal(size=(64, 24)).astype("float32")
        return rows, (rows[:, :1] > 1).astype("float32")
