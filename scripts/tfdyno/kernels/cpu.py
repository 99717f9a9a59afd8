"""The tuned CPU kernel: chooses the method, and gives each thread a band of rows."""

import numpy as np
from numba import config

from tfdyno.kernels import cpu_flat, cpu_rows
from tfdyno.util.compiling import cached

# Below this, the result is likely to be in cache for its next reader, so it should go there.
STREAMING_BYTES = 16 << 20
# The ends of a row cost `cpu_rows` extra work, which only a long row pays for.
_WIDE, _WIDE_WHEN_STREAMING = 128, 512
# Below this, waking another thread costs more than it saves.
_BYTES_A_THREAD = 64 << 10


def try_smooth(x: np.ndarray, out: np.ndarray, streaming: bool | None = None) -> bool:
    """Filters contiguous arrays of one type. Returns False if they need the full checks instead."""
    size = x.nbytes
    if size < 2 * _BYTES_A_THREAD and not streaming:
        return _try_small(x, out)
    if streaming is None:
        streaming = size >= STREAMING_BYTES
    is_wide = x.itemsize > 1 and x.shape[-1] >= (_WIDE_WHEN_STREAMING if streaming else _WIDE)
    method, bands = (
        cpu_rows if is_wide else cpu_flat,
        min(config.NUMBA_NUM_THREADS, size // _BYTES_A_THREAD),
    )
    if bands > 1:
        return method.smooth_bands(x, out, bands, streaming)
    if is_simple := cpu_flat.is_simple(x, out):
        height, width = x.shape[-2:]
        method.smooth_band(x.ravel(), out.ravel(), 0, x.size // width, height, width, streaming)
    return is_simple


@cached()
def _try_small(x: np.ndarray, out: np.ndarray) -> bool:
    if not cpu_flat.is_simple(x, out):
        return False
    height, width = x.shape[-2:]
    cpu_flat.smooth_band(x.ravel(), out.ravel(), 0, x.size // width, height, width, False)
    return True


def smooth_batch(x: np.ndarray, out: np.ndarray, streaming: bool | None = None) -> None:
    """Filter a contiguous image, or batch of images, into another that lies apart from it."""
    if not try_smooth(x, out, streaming):  # it is all border
        out[...] = x
