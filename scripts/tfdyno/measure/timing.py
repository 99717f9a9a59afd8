"""How a case is timed: in slices, between which the others of its group have their turns."""

import math
import mmap
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from typing import TypeVar

from tfdyno.measure.cache import cached
from tfdyno.measure.cases import Case, Replicate

SLICE_SECONDS = 0.1
_MOST_STRETCH = 5
_LONGEST_FOR_CALLS = 60  # seconds
_TRIALS = 3
_COLD = 1.05  # times as long as a warm call
_FEWEST_TO_WARM = 20  # calls in a slice; longer ones work on more than a cache holds
_STRETCHES = (1, 2, 4)  # times a slice's length, while its calls still get faster
# A case at work. It yields 0 once it is set up, and after each slice the share of its timing that
# is done. Once it has yielded 1, it may run beside other work, so it must time nothing more.
Trial = Generator[float, None, Replicate]
_Way = TypeVar("_Way")
_Result = TypeVar("_Result")
Timings = dict[str, list[float]]


@dataclass(frozen=True)
class Budget:
    """How long a replicate is timed."""

    seconds: float
    fewest_slices: int = 1  # unless they would take many times as long
    fewest_calls: int = 0  # likewise

    @classmethod
    def of(cls, case: Case, for_baseline: int = 4) -> "Budget":
        """A baseline's noise is in every ratio of its group, so one or two slices would not do."""
        return cls(case.settings["seconds"], for_baseline if case.variant == "baseline" else 1)

    def share_used(self, seconds: float, slices: int, calls: int = 0) -> float:
        used = seconds / self.seconds
        of_calls = calls / self.fewest_calls if self.fewest_calls else used
        return min(
            used,
            max(slices / self.fewest_slices, used / _MOST_STRETCH),
            max(of_calls, seconds / _LONGEST_FOR_CALLS),
        )


class Slices:
    """The steady timings of one replicate: for each slice, the mean time of a call."""

    def __init__(self, seconds: float) -> None:
        self.length = min(SLICE_SECONDS, seconds / 4)
        self.steady: list[float] = []
        self.calls: list[float] = []  # each one's time, where they are timed singly
        self.timed = 0.0

    @property
    def lead_in(self) -> float:
        """Seconds to discard at a slice's start, while caches fill and threads wake up."""
        return self.length / 20

    def needs_lead_in(self, call_seconds: float) -> bool:
        """A longer call hardly feels a cold start, and discarding one would waste the slice."""
        return min(self.steady, default=call_seconds) < self.length / 10

    def add(self, seconds: float, calls: int) -> None:
        self.steady.append(seconds / calls)
        self.timed += seconds

    def timings(self, calls_a_timing: float = 1) -> Timings:
        return {"steady": [call * calls_a_timing for call in self.steady], "timed": [self.timed]}


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def warm_memory(size: int) -> None:
    """Touches this many bytes, just before a call that allocates as many.

    A virtual machine gives memory that has been free for 2 s back to its host, and is then slow
    to get it again. A call that follows its own like would not meet that.
    """
    if size:
        with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
            with suppress(AttributeError, OSError):  # as NumPy does, where there are huge pages
                memory.madvise(mmap.MADV_HUGEPAGE)
            memory[:: mmap.PAGESIZE] = bytes(-(-size // mmap.PAGESIZE))


def repeat(
    timed_call: Callable[[], float],
    budget: Budget,
    before: Callable[[], object] = lambda: None,
    at_once: bool = False,
) -> Generator[float, None, Slices]:
    """Slices of `timed_call`, which returns its own time, until the budget is used.

    `before` starts each slice. It undoes what the wait did, such as filling a buffer for free.
    `at_once` takes the first slice without a wait.
    """
    slices, spent, clock = Slices(budget.seconds), 0.0, time.perf_counter
    # Half a slice short is near enough, or every case would overshoot.
    while budget.share_used(spent + slices.length / 2, len(slices.steady), len(slices.calls)) < 1:
        if slices.steady or not at_once:
            yield budget.share_used(spent, len(slices.steady), len(slices.calls))
        before()
        started = clock()
        calls = [timed_call()]
        if slices.needs_lead_in(calls[0]):
            while clock() - started < slices.lead_in:
                timed_call()
            calls = [timed_call()]
        for stretch in _STRETCHES:
            while clock() - started + calls[0] / 2 < slices.length * stretch:
                calls.append(timed_call())
            if stretch == 1:  # waiting for a cache must not cost the case a slice
                spent += clock() - started
            if (cold := _cold_quarters(calls)) < 3:
                break
        warm = calls[len(calls) * cold // 4 :]
        slices.add(sum(warm), len(warm))
        slices.calls += warm
    yield 1
    return slices


def _cold_quarters(calls: list[float]) -> int:
    """How many quarters of these times, from the first on, are slower than the last one.

    A processor's last cache takes dozens of passes, or hundreds, to take in what just fits it.
    """
    if len(calls) < _FEWEST_TO_WARM:
        return 0
    *early, last = (
        median(calls[len(calls) * q // 4 : len(calls) * (q + 1) // 4]) for q in range(4)
    )
    return len(list(takewhile(lambda typical: typical > _COLD * last, early)))


def fastest(
    case: Case, ways: Sequence[_Way], timed: Callable[[_Way], float], seconds: float
) -> _Way:
    """Picks one way for all rounds. These timings are discarded, as a best of several is biased."""

    def tried() -> int:
        best = [math.inf] * len(ways)
        for at, way in [*enumerate(ways)] * _TRIALS:
            deadline = time.perf_counter() + seconds
            while best[at] == math.inf or time.perf_counter() < deadline:
                best[at] = min(best[at], timed(way))
        return best.index(min(best))

    return ways[cached([case.key], tried)]


def run_alone(trial: Generator[float, None, _Result]) -> _Result:
    """Lets a case run to its end in this process, with no turns."""
    while True:
        try:
            next(trial)
        except StopIteration as end:
            return end.value
