"""The stopwatch for calls that are short enough to repeat."""

import time
from collections.abc import Callable


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def repeat(timed_call: Callable[[], float], seconds: float, warm_up: float = 0) -> list[float]:
    """Timings of `timed_call`, which returns its own, for about `seconds` and at least 3.

    A timing of a very short call is the mean of several calls, so that there are about 20.
    """
    deadline = time.perf_counter() + warm_up
    while time.perf_counter() < deadline:
        timed_call()
    timings: list[float] = []
    end = time.perf_counter() + seconds
    while len(timings) < 3 or time.perf_counter() < end:
        slice_end = time.perf_counter() + seconds / 20
        calls = [timed_call()]
        while time.perf_counter() + calls[-1] < slice_end:
            calls.append(timed_call())
        timings.append(sum(calls) / len(calls))
    return timings
