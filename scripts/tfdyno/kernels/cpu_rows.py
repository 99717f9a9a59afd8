"""The CPU kernel for float32 in wide images: several rows together, a cache line at a time."""

from typing import Any

import numpy as np
from numba import config, njit, prange
from numba.core import codegen

from tfdyno.kernels.cpu_flat import copy, is_simple, smooth_pixels
from tfdyno.kernels.vectors import LANES, finish_streaming, skew, span_smoother
from tfdyno.util.compiling import cached

# Rows filtered together share their loads, and keep more memory requests in flight. Four need
# the registers of AVX-512.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_GROUP = 4 if "+avx512f" in _FEATURES else 2
# Several streamed rows at once pay only where they come from memory. From a cache, one is faster.
BEYOND_CACHE_BYTES = 64 << 20

_cached_row = span_smoother(1, streaming=False)
_cached_group = span_smoother(_GROUP, streaming=False)
_streamed_row = span_smoother(1, streaming=True)
_streamed_group = span_smoother(_GROUP, streaming=True)


@njit(inline="always")
def _copy_sides(x: np.ndarray, out: np.ndarray, row: int, width: int) -> None:
    out[row * width] = x[row * width]
    out[(row + 1) * width - 1] = x[(row + 1) * width - 1]


@njit(inline="always")
def _smooth_rows(
    x: np.ndarray, out: np.ndarray, row: int, rows: int, width: int, streaming: bool
) -> None:
    """Filters the interior of one row, or of _GROUP rows."""
    first, stop = row * width + 1, (row + 1) * width - 1
    aligned = first + (-first - skew(out)) % LANES
    tail = stop - (stop - aligned) % LANES
    if stop - first < LANES or (streaming and tail <= aligned):
        for shift in range(0, rows * width, width):
            smooth_pixels(x, out, first + shift, stop + shift, width)
    elif streaming:
        if rows == 1:
            _streamed_row(x, out, aligned, tail, width)
        else:
            _streamed_group(x, out, aligned, tail, width)
        # An ordinary store into a streamed line would fetch it after all, so no overlap here.
        for shift in range(0, rows * width, width):
            smooth_pixels(x, out, first + shift, aligned + shift, width)
            smooth_pixels(x, out, tail + shift, stop + shift, width)
    else:
        for start, end in ((first, first + LANES), (aligned, tail), (stop - LANES, stop)):
            if end > start and rows == 1:
                _cached_row(x, out, start, end, width)
            elif end > start:
                _cached_group(x, out, start, end, width)


@njit
def _smooth_across_rows(x: np.ndarray, out: np.ndarray, done: int, stop: int, width: int) -> int:
    """Filters inner rows straight across their ends, which would cost two more spans each.

    It goes on from a row that is done, and returns the first one before `stop` that is not.
    """
    row: Any = np.int64(done)
    at: Any = (row + 1) * width
    at -= (at + skew(out)) % LANES
    length = -(-width // LANES) * LANES
    while at + (_GROUP - 1) * width + length < stop * width:
        _cached_group(x, out, at, at + length, width)
        at += _GROUP * width
        while (row + 1) * width <= at:
            _copy_sides(x, out, row, width)
            row += 1
    return row


@njit
def _stream_across_rows(x: np.ndarray, out: np.ndarray, done: int, stop: int, width: int) -> int:
    """Likewise, one row at a time. A line that holds a row's end is stored in the ordinary way."""
    tail = (done + 1) * width - 1
    tail -= (tail + skew(out)) % LANES
    for row in range(done + 1, stop):
        aligned = row * width + 1
        aligned += -(aligned + skew(out)) % LANES
        _cached_row(x, out, tail, aligned, width)
        _copy_sides(x, out, row - 1, width)
        tail = (row + 1) * width - 1
        tail -= (tail + skew(out)) % LANES
        _streamed_row(x, out, aligned, tail, width)
    smooth_pixels(x, out, tail, stop * width - 1, width)
    _copy_sides(x, out, stop - 1, width)
    return stop


@cached()
def smooth_band(
    x: np.ndarray, out: np.ndarray, first: int, stop: int, height: int, width: int, streaming: bool
) -> None:
    can_group = not streaming or (width % LANES == 0 and x.nbytes >= BEYOND_CACHE_BYTES)
    can_cross = not streaming and width > 2 * LANES
    row = first
    while row < stop:
        rows_below = height - 1 - row % height
        if rows_below == 0 or rows_below == height - 1:
            copy(x, out, row * width, (row + 1) * width)
            row += 1
            continue
        inner_stop = min(row + rows_below, stop)
        rows = _GROUP if can_group and inner_stop - row >= _GROUP else 1
        _smooth_rows(x, out, row, rows, width, streaming)
        for done in range(row, row + rows):
            _copy_sides(x, out, done, width)
        row += rows
        if can_cross and inner_stop - row > 2 * _GROUP:
            row = _smooth_across_rows(x, out, row - 1, inner_stop, width)
        elif not can_group and width > 3 * LANES:
            row = _stream_across_rows(x, out, row - 1, inner_stop, width)
    if streaming:
        finish_streaming()


@cached(parallel=True)
def smooth_bands(images: np.ndarray, result: np.ndarray, bands: int, streaming: bool) -> bool:
    """Returns False, and does nothing, unless `is_simple` holds."""
    if not is_simple(images, result):
        return False
    height, width = images.shape[-2:]
    x, out, rows = images.ravel(), result.ravel(), images.size // width
    for unsigned_band in prange(bands):
        band: Any = np.int64(unsigned_band)
        first, stop = rows * band // bands, rows * (band + 1) // bands
        smooth_band(x, out, first, stop, height, width, streaming)
    return True
