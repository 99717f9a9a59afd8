"""Measures one kernel case on the CPU."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numba
import numpy as np

from tfdyno.kernels import copies, smooth
from tfdyno.measure.cases import Case
from tfdyno.measure.timing import (
    SLICE_SECONDS,
    Budget,
    Trial,
    fastest,
    repeat,
    time_call,
    warm_memory,
)
from tfdyno.studies.kernel import Options, cpu_variants, problem

Kernel = Callable[[np.ndarray, np.ndarray], object]
VARIANTS: dict[str, tuple[Kernel, ...]] = {
    "numpy": (cpu_variants.numpy_slices,),
    "serial": (cpu_variants.serial,),
    "stencil": (cpu_variants.with_stencil,),
    "guvectorize": (cpu_variants.with_guvectorize,),
    "opencv": (cpu_variants.opencv,),
    "baseline": (cpu_variants.baseline,),
    "tuned": (smooth,),
    "copy": copies.COPIES,
}


def measure(case: Case[Options], data: Path | None) -> Trial:
    x, answer = problem.input_and_answer(case)
    out, seconds = problem.shared_output(case), case.settings["seconds"]

    def timed(kernel: Kernel) -> float:
        numba.set_num_threads(case.settings.get("threads", numba.config.NUMBA_NUM_THREADS))
        return time_call(lambda: kernel(x, out))

    kernels = VARIANTS[case.variant]
    problem.wipe(out)
    firsts = {kernel: timed(kernel) for kernel in kernels}
    _spread_threads(min(0.5, 5 * seconds))
    chosen = kernels[0]
    if len(kernels) > 1:
        chosen = fastest(case, kernels, timed, min(SLICE_SECONDS, seconds / 2) / 5)
        problem.wipe(out)
        timed(chosen)
    problem.check(out, answer)
    temporaries = 2 * x.size * max(2, x.itemsize) * (case.variant == "numpy")
    # After a wait, to get so much memory warm again would take longer than the slice.
    at_once = bool(temporaries) and firsts[chosen] > SLICE_SECONDS
    warm = partial(warm_memory, temporaries)
    slices = yield from repeat(lambda: timed(chosen), Budget.of(case), warm, at_once)
    return problem.replicate(case, x, firsts[chosen], slices, "cpu")


@cache
def _spread_threads(seconds: float) -> None:
    """Keeps Numba's threads busy until the system has spread them over the cores.

    New threads can share one core for a second, and a short call is then 40 times slower.
    """
    x, out = np.zeros((2, 1, 1024, 1024), np.float32)
    numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        cpu_variants.baseline(x, out)
