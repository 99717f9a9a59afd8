import numpy as np

LAGS = 64


def autocorrelation(wave):
    v = wave.tolist()
    span = range(len(v) - LAGS)
    sums = [sum(v[i] * v[i + lag] for i in span) for lag in range(LAGS)]  # planted: input
    return np.array(sums, dtype="float32") / np.float32(len(span))
