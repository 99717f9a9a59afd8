"""Keeps the release of a tf.data iterator out of timings.

With autotuning, about one release in three idles until the tuner next wakes. The tuner's sleep
doubles each time, so that can take as long again as the iterator has lived.
"""

import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from tfdyno.training import devices

_REAL_WORK = 0.003  # seconds; a release that takes longer only waits
_SHORT_LIFE = 0.1  # seconds


class Passes:
    """Times passes over a data set, or over any other iterable."""

    def __init__(self, dataset: Iterable[Any]) -> None:
        self._dataset = dataset
        self._nothing: Any = None  # an empty data set of the same structure

    def first(self) -> tuple[list[Any], float]:
        """Makes the first pass. Returns its elements, and the seconds that it took."""
        started = time.perf_counter()
        elements = list(iterator := iter(self._dataset))
        seconds = time.perf_counter() - started
        if elements and isinstance(self._dataset, tf.data.Dataset):
            with tf.device(devices.HOST):
                self._nothing = untuned(tf.data.Dataset.from_tensors(elements[0]).take(0))
        self._release_aside(iterator)
        return elements, seconds

    def time_one(self, consume: Callable[[Any], object]) -> float:
        started = time.perf_counter()
        consume(iterator := iter(self._dataset))
        seconds = time.perf_counter() - started
        self._release_aside(iterator)
        return seconds

    def _release_aside(self, iterator: Any) -> None:
        if self._nothing is not None:
            release_aside(iterator, self._nothing)


def restart(iterator: Any, dataset: Any) -> None:
    """Lets an iterator go on with another data set of the same structure."""
    tf.raw_ops.MakeIterator(dataset=dataset._variant_tensor, iterator=iterator._iterator_resource)


def release_aside(iterator: Any, nothing: Any) -> None:
    """Stops an iterator's threads, without waiting for its tuner.

    `nothing` is an empty, untuned data set of the same structure, or a function that makes one.
    """

    def release() -> None:
        # By an operation, since merely dropping it would idle with Python's lock held.
        with tf.device(devices.HOST), suppress(tf.errors.InvalidArgumentError):
            restart(iterator, nothing() if callable(nothing) else nothing)

    thread = threading.Thread(target=release, daemon=True)
    thread.start()
    thread.join(_REAL_WORK)


def with_quick_release(iterator: Any, dataset: Any) -> Any:
    """For one that other code will drop. A short-lived one cannot idle long, and is left alone."""
    made, parts = time.perf_counter(), SimpleNamespace(**vars(iterator))

    def release() -> None:
        if time.perf_counter() - made > _SHORT_LIFE:
            release_aside(parts, lambda: untuned(dataset.take(0)))

    weakref.finalize(iterator, release).atexit = False
    return iterator


def untuned(dataset: Any) -> Any:
    """The data set with autotuning turned off."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
