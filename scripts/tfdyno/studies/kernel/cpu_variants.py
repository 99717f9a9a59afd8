"""What the tuned CPU kernel is compared with. Each takes an image and its output."""

from typing import Any

import numpy as np
from numba import njit, prange

from tfdyno.kernels.vectors import LANES, LINE_BYTES, copy_line_streaming, finish_streaming


@njit(parallel=True, cache=True)
def baseline(x: np.ndarray, out: np.ndarray) -> None:
    """The usual first attempt."""
    height, width = x.shape
    for i in prange(1, height - 1):
        out[i, 0], out[i, width - 1] = x[i, 0], x[i, width - 1]
        for j in range(1, width - 1):
            out[i, j] = (
                x[i - 1, j - 1] + x[i - 1, j] + x[i - 1, j + 1]
                + x[i, j - 1] + x[i, j] + x[i, j + 1]
                + x[i + 1, j - 1] + x[i + 1, j] + x[i + 1, j + 1]
            ) / 9  # fmt: skip
    for j in range(width):
        out[0, j], out[height - 1, j] = x[0, j], x[height - 1, j]


def _copy_numpy(x: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out, x)


@njit(parallel=True, cache=True)
def _copy_parallel(x: np.ndarray, out: np.ndarray) -> None:
    source, target = x.reshape(-1), out.reshape(-1)
    for at in prange(len(source)):
        target[at] = source[at]


@njit(parallel=True, cache=True)
def _copy_streaming(x: np.ndarray, out: np.ndarray) -> None:
    source, target = x.reshape(-1), out.reshape(-1)
    misaligned: Any = np.int64(target.ctypes.data % LINE_BYTES) // 4
    head = min(-misaligned % LANES, len(source))
    lines = (len(source) - head) // LANES
    for line in prange(lines):
        copy_line_streaming(source, target, head + np.int64(line) * LANES)
    finish_streaming()
    for at in range(head):
        target[at] = source[at]
    for at in range(head + lines * LANES, len(source)):
        target[at] = source[at]


# Which is fastest depends on the size and the processor. The ceiling is the best of them.
COPIES = (_copy_numpy, _copy_parallel, _copy_streaming)
