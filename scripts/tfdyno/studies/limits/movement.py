"""Copies in the host's memory and in the GPU's, and transfers between the two."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from tfdyno.machine.gpu_meter import GpuMeter
from tfdyno.machine.hardware import last_cache_bytes, usable_cores
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Budget, Trial, fastest, repeat, time_call
from tfdyno.studies.limits import ONE_CORE, TRANSFER, Options
from tfdyno.studies.limits.library import Library, queued, seconds_each
from tfdyno.util.errors import TfdynoError

_TRIAL_SECONDS = 0.01
_PATTERN = np.arange(1, 1022, dtype=np.float32)  # of a prime length, so that a shift shows


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())


@cache
def _arrays(size: int) -> np.ndarray:
    """A source and a target. Threads fill them, which spreads them over the NUMA nodes."""
    arrays = np.empty((2, max(1, size // _PATTERN.nbytes), len(_PATTERN)), np.float32)
    shares = np.array_split(arrays, usable_cores(), axis=1)
    list(_threads().map(lambda share: np.copyto(share, _PATTERN), shares))
    return arrays


def on_the_host(case: Case[Options]) -> Trial:
    """Times the fastest of our copies in the host's memory, on one core or on all."""
    source, target = _arrays(case.settings["bytes"])
    threads = 1 if case.variant == ONE_CORE else usable_cores()
    shares = [np.array_split(array, threads) for array in (target, source)]
    ways: list[Callable[[], object]] = [lambda: list(_threads().map(np.copyto, *shares))]
    ways += _compiled_copies(source, target, threads) if find_spec("numba") else []

    chosen = fastest(case, ways, time_call, _TRIAL_SECONDS)
    target[:, 0] = 0
    first = time_call(chosen)
    _require(np.array_equal(target[:, 0], source[:, 0]))
    slices = yield from repeat(lambda: time_call(chosen), Budget.of(case))
    timings, values = {"first": [first]} | slices.timings(), {"cache": [float(last_cache_bytes())]}
    return Replicate(timings, 2 * source.nbytes / 1e9, "GB/s", "cpu", values)


def _compiled_copies(
    source: np.ndarray, target: np.ndarray, threads: int
) -> list[Callable[[], object]]:
    """Those of the kernel study. A Python that is given to `versus` may lack Numba."""
    import numba

    from tfdyno.kernels.copies import COPIES

    def run(copy: Callable[[np.ndarray, np.ndarray], object]) -> None:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        copy(source, target)

    return [partial(run, copy) for copy in COPIES[1:]]


def on_the_device(case: Case[Options], library: Library) -> Trial:
    """Times a device copy, whose bytes count as read and written, or a transfer, once."""
    source, is_transfer = _arrays(case.settings["bytes"])[0], case.workload == TRANSFER
    there = library.put(source, "float32")
    work = partial(library.download if is_transfer else library.negate, there)
    if case.variant == "upload":
        work = partial(library.upload, library.on_host(source))
    first, result = seconds_each(work, library.wait), work()
    ran_on = library.place_of(there if case.variant == "download" else result)
    if not ran_on.startswith(case.device):
        raise TfdynoError(f"{case.device} was requested, but the data is on {ran_on}")
    _require(np.array_equal(library.fetch(result), source if is_transfer else -source))
    timed = queued(work, library.wait)
    # An idle link slows down, so it is read straight after work.
    meter = GpuMeter.find() if is_transfer else None
    values = meter.link_after(timed) if meter else {}
    slices = yield from repeat(timed, Budget.of(case))
    gigabytes = source.nbytes / 1e9 * (1 if is_transfer else 2)
    return Replicate({"first": [first]} | slices.timings(), gigabytes, "GB/s", ran_on, values)


def _require(is_right: bool) -> None:
    if not is_right:
        raise TfdynoError("the copy differs from its source. Test this machine's memory")
