"""The random input of a kernel case, and the check of its output."""

from functools import lru_cache

import numpy as np

from tfdyno.errors import TfdynoError
from tfdyno.kernels import reference
from tfdyno.measure.format import Case, Replicate


@lru_cache(maxsize=1)
def _make(shape: tuple[int, ...], seed: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(seed).random(shape, np.float32)
    return x, reference.smooth(x)


def input_and_answer(case: Case) -> tuple[np.ndarray, np.ndarray]:
    x, smoothed = _make(tuple(case.settings["shape"]), case.settings["seed"])
    return x, x if case.variant == "copy" else smoothed


def check(result: np.ndarray, answer: np.ndarray) -> None:
    # Variants may add in another order, which moves a value below 1 by a few units in 1e-7.
    error = np.max([np.abs(got - want).max() for got, want in zip(result, answer, strict=True)])
    if not error <= 1e-6:
        raise TfdynoError(f"the output is wrong: it differs from the reference by {error:.3g}")


def replicate(x: np.ndarray, first: float, steady: list[float], ran_on: str) -> Replicate:
    gigabytes_read_and_written = 2 * x.nbytes / 1e9
    timings = {"first": [first], "steady": steady}
    return Replicate(timings, gigabytes_read_and_written, "GB/s", ran_on)
