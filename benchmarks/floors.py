"""What the tuned filter and the tuned spectrum must spend, whatever their memory traffic costs."""

import os
from collections.abc import Callable
from functools import partial
from statistics import median

import numba
import numpy as np

from tfdyno.kernels import cpu, cpu_rows
from tfdyno.kernels.copies import COPIES
from tfdyno.measure.timing import time_call
from tfdyno.results.formatting import duration

_CALLS = 2000


def typical(call: Callable[[], object], count: int = _CALLS) -> float:
    return median(time_call(call) for _ in range(count))


@numba.njit
def _filter_again_and_again(x: np.ndarray, out: np.ndarray, height: int, width: int) -> None:
    for _ in range(_CALLS):
        for row in range(2, height - 2, cpu_rows._GROUP):
            cpu_rows._cached_group(x, out, row * width, (row + 1) * width, width)


def filter_floor() -> None:
    threads, (height, width) = numba.config.NUMBA_NUM_THREADS, (12, 256)  # in the first cache
    x, out = np.random.default_rng(0).random((2, height, width), np.float32)
    rows = typical(lambda: _filter_again_and_again(x.ravel(), out.ravel(), height, width), 20)
    a_pixel = rows / _CALLS / (height - 4) / width
    waking = typical(lambda: cpu_rows.smooth_bands(x[:3], out[:3], threads, False), 100 * _CALLS)
    for side in (256, 2048):
        source, target = np.ones((2, side, side), np.float32)
        copy = min(typical(partial(way, source, target), 300) for way in COPIES)
        print(
            f"filter at {side}²: {duration(side**2 * a_pixel / threads)} of arithmetic on each of "
            f"{threads} threads, and {duration(waking)} to wake them; a copy takes {duration(copy)}"
        )


def streaming_floor() -> None:
    """In turns, since a host may move the cores between one last cache and two."""
    x, out = (np.ones((2048, 2048), np.float32) for _ in range(2))
    ways = {
        "an ordinary copy": partial(COPIES[1], x, out),
        "a streaming copy": partial(COPIES[2], x, out),
        "the ordinary filter": partial(cpu.smooth_batch, x, out, False),
        "the streaming filter": partial(cpu.smooth_batch, x, out, True),
    }
    times = np.median([[typical(way, 150) for way in ways.values()] for _ in range(15)], axis=0)
    print("at 2048²:", ", ".join(map("{} {}".format, ways, map(duration, times))))


def spectrum_floor() -> None:
    import tensorflow as tf

    from tfdyno.studies.pipeline import functions, snippets
    from tfdyno.training.iterators import Passes

    rows = np.random.default_rng(0).random((1000, 10_000), np.float32)
    code = snippets.for_map("tuned", {"shape": [10_000], "rows": 1000}, os.cpu_count() or 1)
    for name, some, function in (
        ("a pass of one row", rows[:1], functions.spectrum),
        ("a pass of 1,000 rows with no function", rows, tf.identity),
        ("the whole pass", rows, functions.spectrum),
    ):
        dataset = tf.data.Dataset.from_tensor_slices(some)
        passes = Passes(snippets.run(code, tf=tf, dataset=dataset, function=function))
        print(f"spectrum, {name}: {duration(median(passes.time_one(list) for _ in range(40)))}")
    call, whole = tf.function(functions.spectrum), tf.constant(rows)
    print(f"spectrum, one batched call: {duration(typical(lambda: call(whole), 40))}")


if __name__ == "__main__":
    filter_floor()
    streaming_floor()
    spectrum_floor()
