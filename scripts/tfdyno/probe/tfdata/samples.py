"""The first elements of a data set, held in memory, and what they show."""

from __future__ import annotations

import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import devices, iterators

_MOST_BYTES = 256_000_000
_LARGEST_BUFFER = 2**20
_FILL_SECONDS, _TRACING = 0.1, 0.05  # seconds
_BYTES_A_TENSOR = 150  # that a cache needs besides the values


@dataclass(frozen=True)
class Sample:
    elements: list[Any]
    dataset: Dataset  # gives them again, at no cost
    is_whole: bool
    seconds_each: float  # rough

    @property
    def bytes_each(self) -> float:
        return float(np.mean(list(map(size_of, self.elements[:64])) or [0]))


def take(dataset: Dataset, seconds: float, least: int = 1, most: int = 10**9) -> Sample:
    """The first element, and as many more as come within `seconds`."""
    with tf.device(devices.HOST):
        wanted = tf.Variable(True)
        # Only a cache that was read to its end is kept.
        cached = dataset.take_while(lambda *_: wanted.read_value()).cache()
        elements: list[Any] = []
        first_at, last_at, size, is_whole = 0.0, 0.0, 0, True
        for element in iterators.untuned(cached):
            elements.append(element)
            last_at = time.perf_counter()
            first_at, size = first_at or last_at, size + size_of(element)
            is_late = last_at - first_at > seconds and len(elements) >= least
            if is_whole and (is_late or len(elements) >= most or size > _MOST_BYTES):
                wanted.assign(is_whole := False)
    is_whole = is_whole or len(elements) == known_length(dataset)
    return Sample(elements, cached, is_whole, (last_at - first_at) / max(1, len(elements) - 1))


class Counted(NamedTuple):
    elements: int
    is_whole: bool
    seconds_each: float  # after the first


def count_within(dataset: Dataset, seconds: float, sizes: bool = False) -> Counted:
    """Reads for about this long, and at least two elements. `sizes` counts what is in them."""

    def add(state: Any, numbered: Any) -> Any:
        (count, first, _), now = state, tf.timestamp()
        more = tf.size(numbered[1], tf.int64) if sizes else 1
        return count + more, tf.minimum(first, now), now

    with tf.device(devices.HOST):
        deadline = tf.constant(time.time() + seconds + _TRACING, tf.float64)
        timely = dataset.enumerate().take_while(
            lambda at, _: (at < 2) | (tf.timestamp() < deadline)
        )
        start = tf.constant(0, tf.int64), *tf.constant([np.inf, 0], tf.float64)
        count, first, last = map(float, iterators.untuned(timely).reduce(start, add))
    each = (last - first) / (count - 1) if count > 1 else 0
    return Counted(int(count), time.time() < float(deadline), each)


def filling_pace(dataset: Dataset, most: int) -> float:
    """The seconds for each element that goes into a shuffle buffer. Ever larger ones are filled."""

    def filling(size: int) -> float:
        with tf.device(devices.HOST):
            iterator = iter(iterators.untuned(dataset.take(size).shuffle(size)))
            started = time.perf_counter()
            iterator.get_next_as_optional()
        return time.perf_counter() - started

    # Opening a file or starting threads is no part of the pace.
    size, seconds = 1, (start := min(filling(1) for _ in range(2)))
    most = min(most, known_length(dataset) or most, _LARGEST_BUFFER)
    while size < most and seconds - start < _FILL_SECONDS:
        seconds = filling(size := min(most, size * 4))
    return max((seconds - start) / size, 1e-9)


def known_length(dataset: Dataset) -> int | None:
    length = int(dataset.cardinality())
    return length if length >= 0 else None


def is_endless(dataset: Dataset) -> bool:
    return int(dataset.cardinality()) == tf.data.INFINITE_CARDINALITY


def tensors_of(element: Any) -> list[Any]:
    """An element's tensors, without the data sets that `window` gives."""
    parts = tf.nest.flatten(element, expand_composites=True)
    return [part for part in parts if tf.is_tensor(part) and part.dtype != tf.variant]


def size_of(element: Any) -> int:
    return sum(
        _BYTES_A_TENSOR
        + (
            sum(map(len, np.ravel(np.array(tensor.numpy(), object))))
            if tensor.dtype == tf.string
            else tensor.shape.num_elements() * tensor.dtype.size
        )
        for tensor in tensors_of(element)
    )


def shapes_of(element: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(tensor.shape) for tensor in tensors_of(element))


def examples_in(batch: Any) -> int:
    """Its first array's length. That may be NumPy's, pandas's or PyTorch's too."""
    shapes = (getattr(part, "shape", []) for part in tf.nest.flatten(batch))
    return next((int(shape[0] or 1) for shape in shapes if len(shape)), 1)


def examples_each(last: Stage, sample: Sample) -> float:
    """In one element of a pipeline, which may or may not be a batch."""
    batching = [s.name for s in last.upstream() if "batch" in s.name or "bucket" in s.name]
    return 1 if batching[-1:] in ([], ["unbatch"]) else fmean(map(examples_in, sample.elements))


def are_same(ours: list[Any], theirs: list[Any]) -> bool:
    """Whether two lists of elements agree as far as both go, but for the rounding of floats."""
    pairs = (zip(*map(tensors_of, pair)) for pair in zip(ours, theirs))
    return all(a.shape == b.shape and _are_close(a, b) for pair in pairs for a, b in pair)


def _are_close(a: Any, b: Any) -> bool:
    if not (a.dtype.is_floating or a.dtype.is_complex):
        return bool(np.array_equal(a, b))
    a, b = (np.asarray(x).astype(complex if x.dtype.is_complex else float) for x in (a, b))
    scale = np.abs(b[np.isfinite(b)]).max(initial=0)
    return bool(np.allclose(a, b, 1e-4, 1e-5 * scale, equal_nan=True))
