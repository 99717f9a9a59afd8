"""Plain copies: the ceiling of any kernel that reads and writes each byte once."""

import numpy as np
from numba import prange

from tfdyno.kernels.vectors import LANES, copy_line_streaming, finish_streaming, skew
from tfdyno.util.compiling import cached


def _copy_numpy(x: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out, x)


@cached(parallel=True)
def _copy_parallel(x: np.ndarray, out: np.ndarray) -> None:
    source, target = x.reshape(-1), out.reshape(-1)
    for at in prange(len(source)):
        target[at] = source[at]


@cached(parallel=True)
def _copy_streaming(x: np.ndarray, out: np.ndarray, streams: int) -> None:
    source, target = x.reshape(-1), out.reshape(-1)
    head = min(-skew(target) % LANES, len(source))
    lines = (len(source) - head) // (LANES * streams)
    for line in prange(lines):
        for stream in range(streams):
            copy_line_streaming(source, target, head + (stream * lines + np.int64(line)) * LANES)
    finish_streaming()
    for at in range(head):
        target[at] = source[at]
    for at in range(head + streams * lines * LANES, len(source)):
        target[at] = source[at]


def _copy_streaming_bytes(x: np.ndarray, out: np.ndarray, streams: int = 1) -> None:
    _copy_streaming(x.reshape(-1).view(np.float32), out.reshape(-1).view(np.float32), streams)


def _copy_eight_streams(x: np.ndarray, out: np.ndarray) -> None:
    """Copies eight regions at once. One keeps too few memory requests in flight for a ceiling."""
    _copy_streaming_bytes(x, out, 8)


# Which is fastest depends on the size and the processor. The ceiling is the best of them.
COPIES = (_copy_numpy, _copy_parallel, _copy_streaming_bytes, _copy_eight_streams)
