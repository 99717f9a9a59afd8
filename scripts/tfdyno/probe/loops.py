"""The user's own loops, as `rewriting` hands them over. One is shortened once a model works in it.

A shortened loop skips to its last item, and the lists that it fills are padded to their full
length, so that the code after it finds what it expects.
"""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import cycle, islice
from typing import Any

from tfdyno.probe import countdown, repeats
from tfdyno.probe.countdown import Countdown
from tfdyno.probe.growth import LONGEST_LIST, Growth
from tfdyno.probe.ledger import (
    CALLBACK,
    INPUT,
    LEDGER,
    OTHER_CODE,
    PREDICT,
    STEP,
    VALIDATION,
    Account,
    Training,
)
from tfdyno.probe.repeats import Repeats
from tfdyno.probe.rewriting import PLACES

_DRAIN_SECONDS, _LONGEST_DRAIN = 1, 5
_FEW = 12  # items that are listed, such as models to try, differ too much to stand for each other
_REPLAY_SECONDS, _A_REPLAY = 8, 2e-4
_open: list[Loop] = []
_works: dict[int, Account] = {}  # by place, the work that a loop does itself
_usual_passes: dict[int, list[int]] = {}  # by place, of the times that it ended by itself
_reached: set[int] = set()
_cut: dict[int, None] = {}
_growth: dict[int, float] = {}  # by place, how many times as long a comprehension's list must be


class Loop:
    """One execution of a loop."""

    source: Any = None  # the `Pipeline` of tf.data that it reads
    has_trained = False  # in this pass
    holds_training = False  # in a `fit`, or in a loop inside it
    replayed_until: float | None = None  # as the ledger's `real`
    _iterator: Any = None
    _repeats: Repeats | None = None
    _first_wait, taken, _counted_at, _was_cut = 0.0, 0, -1, False

    def __init__(self, number: int) -> None:
        self._number, self._is_open = number, LEDGER.is_watching

    def __enter__(self) -> Loop:
        if self._is_open:
            _open.append(self)
            if self._number in _works:
                _watch_all()
                LEDGER.switch(self._supply)
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_open and self in _open:
            _open.remove(self)
        if self._repeats:
            self._repeats.close()
            LEDGER.switch(self._outer)
            if not self._was_cut:
                _usual_passes.setdefault(self._number, []).append(self.taken)
            self._note_training(self._repeats)
            if self.source:
                self.source.end_pass(self._was_cut)

    def over(self, items: Iterable[Any]) -> Iterable[Any]:
        return self._shortened(items, sys._getframe(1)) if self._is_open else items

    def _shortened(self, items: Iterable[Any], frame: Any) -> Iterator[Any]:
        started = LEDGER.clock()
        iterator = self._iterator = iter(items)
        for item in iterator:
            self.taken += 1
            if self.taken == 1:
                self._first_wait = LEDGER.clock() - started
            yield item
            if self._repeats and self._ends_pass(frame):
                for last in self._last_item(self._repeats):
                    yield last
                    self._ends_pass(frame)
                return

    def again(self) -> bool:
        """Before each test of a `while`."""
        if self._repeats and self.taken:
            if self._ends_pass(sys._getframe(1)):
                self._pad(self._repeats)
            if self._was_cut:
                return False
        self.taken += 1
        return True

    def left(self, value: Any) -> Any:
        self._left = value
        return value

    def right(self, value: Any, line: int, is_one_more: bool, stays: bool) -> Any:
        """Notes how far a counter is from its limit."""
        if self._repeats:
            if all(isinstance(side, numbers.Integral) for side in (self._left, value)):
                gap = abs(int(value) - int(self._left)) + is_one_more
                self._counters.setdefault(line, Countdown()).note(self.taken - stays, gap)
            else:
                PLACES[self._number].may_end_early = True
        return value

    @property
    def is_at_work(self) -> bool:
        return self._number in _works

    @property
    def _place(self) -> Account:
        return Account(INPUT, PLACES[self._number].file, PLACES[self._number].line)

    @property
    def _supply(self) -> Account:
        """The account for the start of a pass, until the model gets its batch."""
        work = _works.get(self._number)
        if not work or self.holds_training or self._rest is not OTHER_CODE:
            return self._rest
        return work if work.kind == VALIDATION else self._place

    @property
    def _rest(self) -> Account:
        """The account for what is neither input nor a model's work."""
        return self._outer if self._outer.kind in (CALLBACK, VALIDATION) else OTHER_CODE

    def is_first_call(self) -> bool:
        """Whether no model has been called yet in this pass. It says so once."""
        is_first, self._counted_at = self._counted_at != self.taken, self.taken
        return is_first

    def _watch(self) -> None:
        if not self._repeats:
            self._repeats, self._outer = Repeats(), LEDGER.current
            self._counters: dict[int, Countdown] = {}
            self._inner = Countdown()
            self._growth = Growth([])

    def _ends_pass(self, frame: Any) -> bool:
        """Whether the loop is now to skip to its last pass."""
        assert self._repeats
        timed = self._repeats
        LEDGER.switch(self._supply)
        timed.end_pass()
        self.has_trained = False
        if timed.is_final:
            timed.project()
            if timed.passes == 2:  # only now is there growth to be seen
                self._growth.pad(1, timed.skipped or 0)
            self._was_cut = LEDGER.may_lack_items = True
            self._remark(timed)
            return False
        if timed.passes == 1:
            self._growth = Growth.in_frame(frame)
            self._inner.note(self.taken, countdown.inside(self._iterator))
        if LEDGER.real < (self.replayed_until or 0) or not timed.decide(self._remaining):
            return False
        if self.replayed_until is None and self._may_replay(timed):
            self.replayed_until = LEDGER.real + _REPLAY_SECONDS
            timed.is_final, timed.skipped = False, 0
        return timed.is_final

    def _may_replay(self, timed: Repeats) -> bool:
        """Whether all but its `predict` is quick. It then runs whole, with all its results."""
        work, costs = _works.get(self._number, OTHER_CODE), timed.typical()
        if work.name != PREDICT or work not in costs or not timed.skipped:
            return False
        rest = sum(seconds for account, seconds in costs.items() if account.name != PREDICT)
        return (rest + _A_REPLAY) * timed.skipped < _REPLAY_SECONDS / 2

    def _counted(self) -> float | None:
        bounds = (counter.remaining(self.taken) for counter in self._counters.values())
        return min((bound for bound in bounds if bound is not None), default=None)

    def _remaining(self) -> float | None:
        assert self._repeats
        left = countdown.left_in(self._iterator, self.taken)
        is_few = left is not None and left + self.taken <= _FEW
        tries_models = self._repeats.makes_models and self.taken < _FEW
        if (is_few or tries_models) and countdown.is_listed(self._iterator):
            return 0
        if bounds := [bound for bound in (left, self._counted()) if bound is not None]:
            return min(bounds)
        if usual := _usual_passes.get(self._number):
            return max(0, sum(usual) / len(usual) - self.taken) or None
        self._inner.note(self.taken, countdown.inside(self._iterator))
        # A `for` of unknown length is counted as it is skipped, so it need not wait.
        may_drain = self._iterator is not None and not PLACES[self._number].may_end_early
        return self._inner.remaining(self.taken) or (float("inf") if may_drain else None)

    def _last_item(self, timed: Repeats) -> Iterator[Any]:
        """A loop that ends by a counter gets its next item, as its iterator may be used again."""
        if self._counted() is not None or timed.skipped is None:
            self._pad(timed)
            self._counted_at = -1
            yield from islice(self._iterator, 1)
            return
        is_known = countdown.left_in(self._iterator, self.taken) is not None
        with LEDGER.paused():
            longest = _DRAIN_SECONDS if is_known else _LONGEST_DRAIN
            drained = countdown.drain(self._iterator, _DRAIN_SECONDS, longest)
        if drained.left == 0 or not is_known:
            timed.skipped = drained.left if drained.left is None else drained.left + drained.taken
            timed.skipped = timed.skipped and timed.skipped - 1
        self._pad(timed)
        if drained.taken:
            timed.has_jumped = True
            self._counted_at = -1
            yield drained.last

    def _pad(self, timed: Repeats) -> None:
        _growth[self._number] = 1 + (timed.skipped or 0) / (self.taken + 1)
        with LEDGER.paused():
            self._growth.pad(timed.passes - 1, timed.skipped or 0)

    def _remark(self, timed: Repeats) -> None:
        where = self._place.of("loop")
        if self._number in _cut:
            return
        _cut[self._number] = None
        if timed.skipped is None:
            each = sum(timed.typical().values())
            LEDGER.remark(
                f"{where} is endless, or its end cannot be foreseen. Only its first "
                f"{timed.passes:,} passes are counted, and each further one takes {each:.3g} s."
            )
            return
        total = round(self.taken + timed.skipped + (self._iterator is not None))
        early = " It may end earlier, which cannot be foreseen."
        LEDGER.remark(
            f"{where} is projected from {timed.passes:,} of its {total:,} passes."
            + early * PLACES[self._number].may_end_early
        )

    def _note_training(self, timed: Repeats) -> None:
        work = _works.get(self._number)
        if work and work.kind == STEP and timed.passes and timed.examples():
            costs = timed.typical()
            step = sum(seconds for account, seconds in costs.items() if account.kind == STEP)
            wait = costs.get(self._place, 0)
            LEDGER.trainings[work] = Training(
                self._place, work, timed.examples(), step, wait, self.source and self.source.last
            )


def _watch_all() -> None:
    for loop in _open:
        loop._watch()


def innermost() -> Loop | None:
    return _open[-1] if _open else None


def note_work(work: Account | None = None) -> Account:
    """Tells the open loops that a model works. Returns the account for that work.

    `work` is None for a `fit` or an `evaluate`, which is no step of the loop around it.
    """
    LEDGER.note_work()
    _watch_all()
    for outer in _open[:-1] if work else _open:
        outer.holds_training = True
    if not (work and _open):
        return LEDGER.unless_inside(work or OTHER_CODE)
    loop = _open[-1]
    known = _works.get(loop._number)
    if work.kind == STEP:
        for outer in _open:
            outer.has_trained = True
    elif not work.name and not loop.has_trained and any(outer.has_trained for outer in _open):
        # A loop that calls the model after the epoch's training validates it.
        work = work.as_kind(VALIDATION)
    if not known or (work.kind == STEP and known.kind != STEP):
        _works[loop._number] = work
    if not known:
        LEDGER.settle()
        LEDGER.move(loop._first_wait, loop._outer, loop._supply)
    work = LEDGER.unless_inside(work)
    # What follows a step or a validation in its pass belongs to it, such as the optimizer.
    if LEDGER.current.kind != STEP or work.kind == STEP:
        LEDGER.switch(loop._rest if work.kind == PREDICT else work)
    return work


def each(number: int, items: Iterable[Any]) -> Iterable[Any]:
    """For a comprehension."""

    def watched(frame: Any) -> Iterator[Any]:
        with Loop(number) as loop:
            yield from loop._shortened(items, frame) if loop._is_open else items

    return watched(sys._getframe(1)) if LEDGER.is_watching else items


def padded(number: int, made: Any) -> Any:
    """A comprehension's list or generator, as long as it would have been."""

    def extra(count: int) -> int:
        return min(round(count * (_growth.pop(number, 1) - 1)), LONGEST_LIST)

    def lazily() -> Iterator[Any]:
        count, before, last = 0, None, None
        for count, item in enumerate(made, 1):  # noqa: B007
            before, last = last, item
            yield item
        yield from [last if before is None else before] * extra(count)

    if not isinstance(made, list):
        return lazily() if LEDGER.is_watching else made
    if number in _growth:
        made[-1:-1] = islice(cycle(made[:-1]), extra(len(made)))
    return made


def remainder(number: int, value: Any, period: Any, wanted: Any) -> Any:
    """`value % period`, in a test of whether that is `wanted`."""
    rest = value % period
    if LEDGER.is_watching and isinstance(period, numbers.Integral):
        with suppress(TypeError, ValueError):  # such as an array of remainders
            is_due = bool(rest == wanted)
            return wanted if repeats.is_due(number, is_due, int(period)) and not is_due else rest
    return rest


def branch(number: int) -> AbstractContextManager[None]:
    _reached.add(number)
    return repeats.occasion(number)


def unreached() -> list[Account]:
    """The branches of shortened loops that never ran."""
    missed = (b for number in _cut for b in PLACES[number].branches if b not in _reached)
    return [Account("", PLACES[number].file, PLACES[number].line) for number in missed]
