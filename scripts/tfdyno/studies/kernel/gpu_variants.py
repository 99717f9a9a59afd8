"""The GPU variants. Each takes an image and gives a call to time and one that gets its result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from tfdyno.kernels import gpu

Prepared = tuple[Callable[[], object], Callable[[], np.ndarray]]


@cuda.jit
def uncoalesced_kernel(x: Any, out: Any) -> None:
    i, j = cuda.grid(2)  # neighbouring threads are a whole row apart in memory
    height, width = x.shape
    if 0 < i < height - 1 and 0 < j < width - 1:
        out[i, j] = (
            x[i - 1, j - 1] + x[i - 1, j] + x[i - 1, j + 1]
            + x[i, j - 1] + x[i, j] + x[i, j + 1]
            + x[i + 1, j - 1] + x[i + 1, j] + x[i + 1, j + 1]
        ) / 9  # fmt: skip
    elif i < height and j < width:
        out[i, j] = x[i, j]


def _baseline(x: np.ndarray) -> Prepared:
    """The usual first attempt: host arrays, which Numba moves to and fro at every call."""
    out = np.full_like(x, np.nan)
    grid = (-(-x.shape[0] // 16), -(-x.shape[1] // 16))
    return lambda: uncoalesced_kernel[grid, (16, 16)](x, out), lambda: out


def _tuned(x: np.ndarray) -> Prepared:
    source, target = _upload(x[None])
    return lambda: gpu.launch(source, target), lambda: target.copy_to_host()[0]


def _copy(x: np.ndarray) -> Prepared:
    source, target = _upload(x)
    return lambda: target.copy_to_device(source), target.copy_to_host


def _upload(x: np.ndarray) -> tuple[Any, Any]:
    return cuda.to_device(x), cuda.to_device(np.full_like(x, np.nan))


VARIANTS = {"baseline": _baseline, "tuned": _tuned, "copy": _copy}
