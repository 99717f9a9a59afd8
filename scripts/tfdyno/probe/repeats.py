"""Times the first passes of any loop, says when that is enough, and projects the rest.

An epoch's steps, the epochs and the user's own loops are all shortened by this. What an inner loop
projects is in the ledger, so it counts as a part of the outer loop's pass.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tfdyno.probe.ledger import COMPILE, LEDGER, Seconds

NEW_SHAPES = "for new shapes"  # the name of an account that is projected in another way
_WARM_UP = 0.25  # of the time after the first pass
_FULL_PATIENCE_FOR = 25  # seconds of the script's work; then each loop gets less
_LONG_PASS = 5  # times the patience
_UNKNOWN_END = 6  # times the patience, for a loop that may end by itself
_COMPILING_PASSES, _COMPILING_SECONDS = 8, 30  # for a loop whose every pass compiles
_open: list[Repeats] = []
_occasions: dict[Hashable, Seconds] = {}  # what each periodic branch cost when it last ran


class _Mark(NamedTuple):
    totals: Seconds
    real: float
    examples: float
    skipped_examples: float
    clock: float


class Repeats:
    def __init__(self) -> None:
        self.is_final = False  # the pass that is running is the last to be run
        self.skipped: float | None = 0  # None if the loop's end is unknown
        self.has_jumped = False  # to its last item, which came for free and may be a short batch
        self.has_loops = self.makes_models = False
        self._aside: Seconds = defaultdict(float)
        self._expected: dict[Hashable, float] = defaultdict(float)
        self._taken: Counter[Hashable] = Counter()  # how often each of those branches ran
        self._marks = [self._mark()]
        for outer in _open:
            outer.has_loops = True
        _open.append(self)

    def close(self) -> None:
        if self in _open:
            _open.remove(self)

    @property
    def passes(self) -> int:
        return len(self._marks) - 1

    def end_pass(self) -> None:
        self._marks.append(self._mark())
        LEDGER.between_passes()

    def _mark(self) -> _Mark:
        LEDGER.settle()
        totals = dict(LEDGER.totals)
        for account, seconds in self._aside.items():
            totals[account] -= seconds
        return _Mark(totals, LEDGER.real, LEDGER.examples, LEDGER.skipped_examples, LEDGER.clock())

    def decide(self, remaining: Callable[[], float | None]) -> bool:
        """Whether the next pass is the last to run. `remaining` counts those that are to come."""
        spent = LEDGER.real - (LEDGER.work_began or 0)
        patience = LEDGER.patience * min(1, _FULL_PATIENCE_FOR / max(spent, 1))
        first, now = self._marks[0 if self.has_loops else 1], self._marks[-1]
        timed, waited = now.real - first.real, now.clock - first.clock
        is_compiling = self.passes >= _COMPILING_PASSES and waited > 4 * patience
        if self.has_loops and self.passes == 1 and timed < _LONG_PASS * patience:
            return False  # one steady pass alone would be a noisy sample
        if timed < patience and not is_compiling and waited < _COMPILING_SECONDS:
            return False
        with LEDGER.paused():
            left = remaining()
        each = (waited if is_compiling else timed) / max(1, self.passes - (not self.has_loops))
        if left is None:
            self.is_final = max(timed, waited * is_compiling) > _UNKNOWN_END * patience
        else:
            self.is_final = (left - 1) * each > patience / 2
        if self.is_final:
            self.skipped = None if left is None else left - 1
        return self.is_final

    def _steady(self) -> list[_Mark]:
        """The marks around the passes that stand for the rest."""
        marks = self._marks[1:] if self.passes > 1 else self._marks
        if self.has_jumped and len(marks) > 2 + self.has_loops:
            marks = marks[:-1]
        if len(marks) <= 3:
            return marks
        warm = marks[0].real + _WARM_UP * (marks[-1].real - marks[0].real)
        return marks[max(0, sum(mark.real <= warm for mark in marks[:-1]) - 1) :]

    def typical(self) -> Seconds:
        """The cost of one more pass. Compiling counts only if every pass did it."""
        marks = self._steady()
        costs: Seconds = {}
        for account, total in marks[-1].totals.items():
            if account.kind != COMPILE:
                costs[account] = (total - marks[0].totals.get(account, 0)) / max(1, len(marks) - 1)
            elif self.makes_models or (account.name != NEW_SHAPES and len(marks) > 3):
                totals = [mark.totals.get(account, 0) for mark in marks]
                costs[account] = min((b - a for a, b in zip(totals, totals[1:])), default=0)
        return costs

    def examples(self) -> float:
        """In a typical pass."""
        marks = self._steady()
        return (marks[-1].examples - marks[0].examples) / max(1, len(marks) - 1)

    def project(self) -> None:
        """Books the passes that are skipped."""
        LEDGER.is_shortened = True
        LEDGER.is_endless |= self.skipped is None
        LEDGER.is_complete &= self.skipped is not None
        skipped = self.skipped or 0
        marks = self._steady()
        inner = (marks[-1].skipped_examples - marks[0].skipped_examples) / max(1, len(marks) - 1)
        LEDGER.skipped_examples += (self.examples() + inner) * skipped
        shares = [(self.typical(), skipped)]
        for key, expected in self._expected.items():
            count = expected / self.passes * (self.passes + skipped) - self._taken[key]
            shares.append((_occasions.get(key, {}), max(0, count)))
        for costs, count in shares:
            for account, seconds in costs.items():
                LEDGER.totals[account] += seconds * count


def note_new_fit() -> None:
    for repeats in _open:
        repeats.makes_models = True


def is_due(branch: Hashable, due: bool, period: float) -> bool:
    """For a branch that runs once in `period` times. One that would be skipped is run once."""
    if not (_open and LEDGER.is_running and period > 1):
        return due
    repeats = _open[-1]
    repeats._expected[branch] += 1 / period
    if not due and repeats.is_final and branch not in _occasions:
        due = repeats._expected[branch] / (repeats.passes + 1) * (repeats.skipped or 0) >= 1
    repeats._taken[branch] += due
    return due


@contextmanager
def occasion(branch: Hashable) -> Iterator[None]:
    """Around such a branch, whose cost is kept out of that of a typical pass."""
    if not (_open and LEDGER.is_running and branch in _open[-1]._expected):
        yield
        return
    LEDGER.settle()
    repeats, before = _open[-1], dict(LEDGER.totals)
    try:
        yield
    finally:
        LEDGER.settle()
        cost = {account: now - before.get(account, 0) for account, now in LEDGER.totals.items()}
        _occasions[branch] = {a: seconds for a, seconds in cost.items() if a.kind != COMPILE}
        for account, seconds in cost.items():
            repeats._aside[account] += seconds
