"""Books each moment of a script's run to one account. Projected time is added to the same ones."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfdyno.probe.lines import Site

SETUP, COMPILE, INPUT, STEP = "setup", "compile", "input", "step"
VALIDATION, CALLBACK, PREDICT = "validation", "callback", "predict"
FILLING = "filling the shuffle buffer"  # the name of an account of the input


class Account(NamedTuple):
    kind: str
    file: str = ""
    line: int = 0
    name: str = ""  # what it is, if the kind does not say enough

    @property
    def place(self) -> str:
        return f"{self.file.rpartition('/')[2]} line {self.line}"

    def of(self, subject: str) -> str:
        """Such as "The fit at train.py line 9"."""
        return f"The {subject}" + f" at {self.place}" * bool(self.file)

    def as_kind(self, kind: str, name: str = "") -> Account:
        return self._replace(kind=kind, name=name)


Seconds = dict[Account, float]
OTHER_CODE = Account(SETUP)


@dataclass
class Training:
    """One `fit` or training loop, as it last ran."""

    input: Account
    step: Account
    examples: float = 0  # of one step
    step_seconds: float = 0
    wait_seconds: float = 0
    source: Any = None  # the last `Stage` of its input, if that can be read again
    model: Any = None  # only for `fit`
    site: Site | None = None  # of its `fit`
    given: Mapping[str, Any] = field(default_factory=dict)  # to that, by parameter
    restore: Callable[[], None] = lambda: None  # makes the model's layers as trainable as then


@dataclass
class Ledger:
    patience: float = 1.5  # seconds for which a loop is timed
    totals: Seconds = field(default_factory=lambda: defaultdict(float))
    current: Account = OTHER_CODE
    # The seconds that really passed, by kind.
    passed: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    examples: float = 0  # that the model has been given
    skipped_examples: float = 0  # that it would have been given too
    remarks: dict[Hashable, str] = field(default_factory=dict)  # the latest on each subject
    trainings: dict[Account, Training] = field(default_factory=dict)
    work_began: float | None = None  # as `real`
    on_first_work: Callable[[], None] = lambda: None
    between_passes: Callable[[], None] = lambda: None  # of any loop that is timed
    is_complete: bool = True  # False if some of the time could not be projected
    is_endless: bool = False  # a loop is, or its end is unknown
    is_shortened: bool = False
    may_lack_items: bool = False  # in the script's lists and arrays, since a loop was cut
    # False in the model's own code and in tfdyno's, whose loops and calls are not the script's.
    is_open: bool = False
    is_paused: bool = False
    thread: int | None = None  # the script's, while it runs
    _since: float = 0
    _clock: tuple[float, float] = (math.inf, 0)  # when it stopped, and how long it stood before
    _lending: threading.Lock = field(default_factory=threading.Lock)

    def begin(self) -> None:
        self.thread, self.is_open, self._since = threading.get_ident(), True, self.clock()

    def clock(self) -> float:
        stopped_at, stood = self._clock  # in one piece, since other threads ask too
        return min(time.perf_counter(), stopped_at) - stood

    def end(self) -> None:
        self.settle()
        self.thread = None

    @property
    def real(self) -> float:
        """The seconds that really passed, apart from compiling."""
        return sum(seconds for kind, seconds in self.passed.items() if kind != COMPILE)

    @property
    def in_training(self) -> float:
        """Those of them in steps and their input."""
        return self.passed[STEP] + self.passed[INPUT]

    @property
    def is_running(self) -> bool:
        return threading.get_ident() == self.thread and not self.is_paused

    @property
    def is_watching(self) -> bool:
        return self.is_open and self.is_running

    def settle(self, account: Account | None = None) -> float:
        """Books the time since the last call, by default to the current account."""
        now, account = self.clock(), account or self.current
        seconds, self._since = 0 if self.is_paused else now - self._since, now
        self.totals[account] += seconds
        self.passed[account.kind] += seconds
        return seconds

    def switch(self, account: Account) -> None:
        self.settle()
        self.current = account

    def move(self, seconds: float, source: Account, target: Account) -> None:
        seconds = min(seconds, self.totals[source])
        self.totals[source] -= seconds
        self.totals[target] += seconds
        self.passed[source.kind] -= seconds
        self.passed[target.kind] += seconds

    def unless_inside(self, account: Account) -> Account:
        """What a callback or a validation does counts as theirs."""
        return self.current if self.current.kind in (CALLBACK, VALIDATION) else account

    def remark(self, text: str, subject: Hashable = None) -> None:
        self.remarks[subject or text] = text

    def note_work(self) -> None:
        """The first work of a model ends the set-up."""
        if self.work_began is None:
            self.settle()
            self.work_began = self.real
            with self.paused():
                self.on_first_work()

    @contextmanager
    def booking(self, account: Account, is_open: bool = False) -> Iterator[None]:
        before = self.current, self.is_open
        self.switch(account)
        self.is_open = is_open
        try:
            yield
        finally:
            self.switch(before[0])
            self.is_open = before[1]

    @contextmanager
    def lent(self) -> Iterator[None]:
        """To this thread, while the script's own waits for it. Several such take turns."""
        with self._lending:
            owner, self.thread = self.thread, threading.get_ident()
            try:
                yield
            finally:
                self.thread = owner

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """For a time in which the whole process does not run."""
        stopped_at, stood = self._clock = time.perf_counter(), self._clock[1]
        try:
            yield
        finally:
            self._clock = math.inf, stood + time.perf_counter() - stopped_at

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For tfdyno's own work."""
        self.settle()
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.settle()
            self.is_paused = before


LEDGER = Ledger()
