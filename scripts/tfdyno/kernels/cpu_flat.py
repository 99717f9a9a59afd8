"""The CPU kernel for uint8, and for float32 in narrow images. See `flat_vectors`."""

from typing import Any

import numpy as np
from numba import njit, prange

from tfdyno.kernels.flat_vectors import span_smoother
from tfdyno.kernels.reference import NINTH
from tfdyno.kernels.vectors import LINE_BYTES, finish_streaming, skew
from tfdyno.util.compiling import cached

# The mask of an image up to this size has its top and bottom too, so a batch needs no breaks.
_MOST_MASKED_BYTES = 4096

_cached_span = span_smoother(streaming=False)
_streamed_span = span_smoother(streaming=True)


@cached()
def is_simple(x: np.ndarray, out: np.ndarray) -> bool:
    """Whether they have one shape with an interior, and lie apart. Python takes longer to tell."""
    distance: Any = abs(np.int64(x.ctypes.data) - np.int64(out.ctypes.data))
    return (
        x.shape == out.shape and distance >= x.nbytes and min(x.shape[-2], x.shape[-1], x.size) >= 3
    )


@njit(inline="always")
def copy(x: np.ndarray, out: np.ndarray, first: int, stop: int) -> None:
    # An unsigned index spares Numba's check for negative ones, which would stop vectorisation.
    for at in range(first, stop):
        out[np.uint64(at)] = x[np.uint64(at)]


@njit(inline="always")
def _borders(rows: int, row_bytes: int, pixel_bytes: int) -> tuple[np.ndarray, int]:
    """A mask that is 255 at each border byte, and the period after which it repeats.

    It covers an image of `rows` rows, or one inner row if `rows` is 1, with a cache line to spare.
    """
    period = rows * row_bytes * -(-LINE_BYTES // (rows * row_bytes))
    mask = np.zeros(period + LINE_BYTES + row_bytes, np.uint8)
    row = 0
    for start in range(0, period + LINE_BYTES, row_bytes):
        is_outer = rows > 1 and (row == 0 or row == rows - 1)
        for byte in range(row_bytes if is_outer else pixel_bytes):
            mask[start + byte] = mask[start + row_bytes - 1 - byte] = 255
        row = row + 1 if row + 1 < rows else 0
    return mask, period


@njit(inline="always")
def _column(x: np.ndarray, at: int, width: int) -> Any:
    """The sum of a pixel and those above and below it. Numba widens bytes, so none overflows."""
    return x[np.uint64(at - width)] + x[np.uint64(at)] + x[np.uint64(at + width)]


@njit(inline="always")
def smooth_pixels(x: np.ndarray, out: np.ndarray, first: int, stop: int, width: int) -> None:
    for at in range(first, stop):
        total = _column(x, at - 1, width) + _column(x, at, width) + _column(x, at + 1, width)
        if x.itemsize == 1:
            out[np.uint64(at)] = (np.uint32(total) + 4) // 9
        else:
            out[np.uint64(at)] = total * NINTH


@njit(inline="always")
def _smooth_short_rows(
    x: np.ndarray, out: np.ndarray, first: int, stop: int, height: int, width: int
) -> None:
    """Filters rows `first` to `stop` pixel by pixel, where they are too few to fill a vector."""
    copy(x, out, first * width, stop * width)
    for row in range(first, stop):
        if 0 < row % height < height - 1:
            smooth_pixels(x, out, row * width + 1, (row + 1) * width - 1, width)


@cached()
def smooth_band(
    x: np.ndarray, out: np.ndarray, first: int, stop: int, height: int, width: int, streaming: bool
) -> None:
    """Fills rows `first` to `stop` of the flattened batch."""
    size, lanes = x.itemsize, LINE_BYTES // x.itemsize
    if len(x) - 2 * (width + 1) < lanes:
        _smooth_short_rows(x, out, first, stop, height, width)
        return
    is_small = height * width * size <= _MOST_MASKED_BYTES and len(x) > height * width
    mask, period = _borders(height if is_small else 1, width * size, size)
    run, first, stop = len(x) if is_small else height * width, first * width, stop * width
    for run_start in range(first - first % run, stop, run):
        # What lies outside these two is all border.
        start = min(max(first, run_start + width + 1), stop)
        end = max(min(stop, run_start + run - width - 1), start)
        copy(x, out, max(first, run_start), start)
        copy(x, out, end, min(stop, run_start + run))
        if end - start < lanes:
            _smooth_short_rows(x, out, start // width, -(-end // width), height, width)
            continue
        aligned = start + (-start - skew(out, size)) % lanes
        tail = end - (end - aligned) % lanes
        for at in (start, end - lanes):
            _cached_span(x, out, at, at + lanes, width, mask, period)
        if tail > aligned and streaming:
            _streamed_span(x, out, aligned, tail, width, mask, period)
        elif tail > aligned:
            _cached_span(x, out, aligned, tail, width, mask, period)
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
