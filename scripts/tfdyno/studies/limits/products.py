"""Matrix products, at a size where their rate has levelled out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from tfdyno.machine import gpus
from tfdyno.machine.hardware import has_bfloat16
from tfdyno.measure.cache import cached
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Budget, Trial, repeat
from tfdyno.studies.limits import Options
from tfdyno.studies.limits.library import Blas, Library, queued, seconds_each
from tfdyno.util.errors import Skipped, TfdynoError

SIDES = (1024, 2048, 4096, 8192)
_LONG_ENOUGH = 0.04  # seconds for a product, beside which starting it no longer counts
# Shares of a typical value. An error above float32's also proves that TensorFloat-32 was used.
_TOLERANCES = {"float32": 1e-4, "tf32": 1e-2, "float16": 5e-2, "bfloat16": 5e-2}


@dataclass(frozen=True)
class Product:
    """A matrix product that has been set up and checked, and is ready to time."""

    side: int
    timed: Callable[[], float]
    first: float
    ran_on: str

    @property
    def teraflop(self) -> float:
        return 2 * self.side**3 / 1e12


def measure(case: Case[Options], library: Library | Blas) -> Trial:
    product = set_up(case, library)
    slices = yield from repeat(product.timed, Budget.of(case))
    # By the TFLOP, so that machines which need different sides can be compared.
    timings = {"first": [product.first]} | slices.timings(1 / product.teraflop)
    return Replicate(timings, 1, "TFLOP/s", product.ran_on, {"matrix_side": [product.side]})


def set_up(case: Case[Options], library: Library | Blas) -> Product:
    """Finds the matrix size at which the rate levels off, and checks the product there."""
    precision, seed = case.settings["precision"], case.settings["seed"]
    _require_hardware(precision, case.device)

    def work_at(side: int) -> Callable[[], Any]:
        return partial(library.multiply, *(library.put(m, precision) for m in _random(side, seed)))

    def plateau() -> int:
        enough = min(_LONG_ENOUGH, case.settings["seconds"] / 10)
        for side in SIDES[:-1]:
            work = work_at(side)
            if all(seconds_each(work, library.wait) > enough for _ in range(3)):
                return side
        return SIDES[-1]

    side = cached([case.key], plateau)
    work = work_at(side)
    first, result = seconds_each(work, library.wait), work()
    if not (ran_on := library.place_of(result)).startswith(case.device):
        raise Skipped(f"{case.variant} multiplies {precision} on the {ran_on.upper()} instead")
    _check(library.fetch(result), _random(side, seed), precision)
    return Product(side, queued(work, library.wait), first, ran_on)


@cache
def _random(side: int, seed: int) -> np.ndarray:
    """Two random matrices. Zeros would draw less power, and flatter a GPU by a tenth."""
    return np.random.default_rng(seed).random((2, side, side), np.float32) - np.float32(0.5)


def _check(product: np.ndarray, factors: np.ndarray, precision: str) -> None:
    """Checks a product by multiplying with a random vector, which covers every value cheaply."""
    a, b = factors
    vector = np.random.default_rng(0).standard_normal(len(b), np.float32)
    expected = a @ (b @ vector)
    error = float(np.abs(product @ vector - expected).max() / expected.std())
    if not error <= _TOLERANCES[precision]:
        raise TfdynoError(
            f"the product is wrong by {error:.2g} of a typical value, "
            f"where {precision} allows {_TOLERANCES[precision]:g}"
        )
    if precision == "tf32" and error <= _TOLERANCES["float32"]:
        raise Skipped("TensorFloat-32 is turned off, as by NVIDIA_TF32_OVERRIDE")


def _require_hardware(precision: str, device: str) -> None:
    if precision not in ("tf32", "bfloat16"):
        return
    if device == "cpu" and not has_bfloat16():
        raise Skipped("this processor has no bfloat16 instructions")
    if device == "gpu" and gpus.capability() < gpus.FIRST_WITH_TF32:
        raise Skipped(f"{precision} needs an NVIDIA GPU from Ampere on")
