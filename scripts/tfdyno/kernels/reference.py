"""The definition of `smooth`, in NumPy. The other kernels add in the same order."""

import numpy as np

NINTH = np.float32(1 / 9)


def smooth(x: np.ndarray) -> np.ndarray:
    out = x.copy()
    if min(x.shape[-2:]) < 3:
        return out
    wide = x.astype(np.uint16) if x.dtype == np.uint8 else x
    with np.errstate(over="ignore", invalid="ignore"):
        columns = wide[..., :-2, :] + wide[..., 1:-1, :] + wide[..., 2:, :]
        total = columns[..., :-2] + columns[..., 1:-1] + columns[..., 2:]
    # A ninth of an integer is never half-way, so adding 4 rounds to nearest.
    out[..., 1:-1, 1:-1] = (total + 4) // 9 if x.dtype == np.uint8 else total * NINTH
    return out
