"""Finds the user's lines at which the set-up and Python input spend their time."""

from __future__ import annotations

import functools
import gc
import inspect
import os
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from tfdyno.machine.hardware import read_system_file
from tfdyno.probe import imports, private
from tfdyno.probe.ledger import INPUT, LEDGER, OTHER_CODE, STEP, Account, Seconds
from tfdyno.probe.lines import own_frames

_EVERY, _QUICK_SWITCH = 0.02, 0.0001  # seconds
_TICKS = slice(11, 13)  # a thread's user and system time, among its fields
_SUPPLIES = ("__getitem__", "__next__")
_in_tf_data: dict[int, int] = {}  # the threads on which it calls Python, with the kernel's number


def _no_seconds() -> Seconds:
    return defaultdict(float)


@dataclass
class Samples:
    """The seconds for which each line was seen."""

    setup: Seconds = field(default_factory=_no_seconds)
    input: Seconds = field(default_factory=_no_seconds)
    # Of those of the input, where the system tells. A line that waits for a core computes.
    computing: Seconds = field(default_factory=_no_seconds)
    waiting: Seconds = field(default_factory=_no_seconds)
    # Processor time while the input's code ran on threads of its own: theirs, and the process's.
    input_cpu: float = 0
    all_cpu: float = 0
    _clocks: dict[int | None, float] = field(default_factory=dict)  # at the last such sample

    @property
    def mostly_waits(self) -> bool | None:
        """The input's code. None if it was not seen, or the system does not tell."""
        waiting, computing = sum(self.waiting.values()), sum(self.computing.values())
        return waiting > computing if waiting or computing else None

    def take(self, script: int, seconds: float) -> None:
        current = LEDGER.current
        if LEDGER.is_paused:
            return
        frame = sys._current_frames().get(script) if current is OTHER_CODE else None
        if own := next(own_frames(frame), None):
            self.setup[_line(own, current.kind)] += seconds
        if current.kind in (STEP, INPUT):
            self.take_input(script, seconds)

    def take_input(self, script: int, seconds: float) -> None:
        frames = sys._current_frames()
        supplying = {t: f for t, f in frames.items() if _supplies(t, f, script)}
        lines = {t: _line(next(own_frames(f)), INPUT) for t, f in supplying.items()}
        places = {thread: frame.f_lasti for thread, frame in supplying.items()}
        # Reading these lets go of Python's lock, so a thread that lacked only that is running.
        stats = {thread: _stat_of(thread) for thread in supplying}
        states = {thread: "".join(stat[:1]) for thread, stat in stats.items()}
        self._note_clocks({t: stat for t, stat in stats.items() if stat and t != script})
        later = sys._current_frames()
        is_asleep = all(
            states[thread] != "R" and later.get(thread) is frame and frame.f_lasti == places[thread]
            for thread, frame in supplying.items()
        )
        for line in set(lines.values()):
            self.input[line] += seconds
            if all(states.values()):
                (self.waiting if is_asleep else self.computing)[line] += seconds

    def _note_clocks(self, stats: Mapping[int, Sequence[str]]) -> None:
        ticks = os.sysconf("SC_CLK_TCK")
        now: dict[int | None, float] = {None: time.process_time() - time.thread_time()}
        now |= {thread: sum(map(int, stat[_TICKS])) / ticks for thread, stat in stats.items()}
        if both := now.keys() & self._clocks.keys() - {None}:
            self.input_cpu += sum(now[thread] - self._clocks[thread] for thread in both)
            self.all_cpu += now[None] - self._clocks[None]
        self._clocks = now


@contextmanager
def sampling(only_input: bool = False) -> Iterator[Samples]:
    """`only_input` is for a short slice of a pipeline, after the script has ended."""
    samples, script, has_ended = Samples(), threading.get_ident(), threading.Event()
    take, every = (samples.take_input, _EVERY / 5) if only_input else (samples.take, _EVERY)
    _watch_tf_data()

    def sample() -> None:
        before, draws = time.perf_counter(), random.Random(0)
        while not has_ended.wait(every):
            if LEDGER.current.kind in (STEP, INPUT) or only_input:
                _interrupt_soon(draws)
            before, seconds = (now := time.perf_counter()), now - before
            with _without_collecting():
                take(script, seconds)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield samples
    finally:
        has_ended.set()
        sampler.join()


def _interrupt_soon(draws: random.Random) -> None:
    """Python lets a thread keep its lock for 5 ms, so a shorter call is seen only at its end."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_QUICK_SWITCH)
    time.sleep(draws.uniform(0, min(usual, _EVERY)))
    sys.setswitchinterval(usual)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Python 3.11 can deadlock or crash if it collects garbage while it reads another's stack."""
    is_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if is_collecting:
            gc.enable()


@functools.cache
def _watch_tf_data() -> None:
    def note_thread(real: Callable[..., Any], *args: Any) -> Any:
        _in_tf_data[threading.get_ident()] = threading.get_native_id()
        return real(*args)

    imports.wrap(private.PYTHON_CALL, note_thread)


def _line(frame: FrameType, kind: str) -> Account:
    return Account(kind, frame.f_code.co_filename, frame.f_lineno or 0)


def _supplies(thread: int, frame: FrameType, script: int) -> bool:
    """Whether the user's code is making input on this thread, and not just asking for it."""
    codes = [own.f_code for own in own_frames(frame)]
    if any(c.co_name in _SUPPLIES or c.co_flags & inspect.CO_GENERATOR for c in codes):
        return frame.f_code.co_name != private.NEXT_ELEMENT
    if thread != script:
        return bool(codes) and thread in _in_tf_data
    is_asking = frame.f_code.co_name == private.NEXT_ELEMENT or not LEDGER.is_open
    return bool(codes) and LEDGER.current.kind == INPUT and not is_asking


def _stat_of(thread: int) -> list[str]:
    """Linux's fields for it. The first is its state, in which R is running or ready to."""
    numbers = (known.native_id for known in threading.enumerate() if known.ident == thread)
    number = next(numbers, _in_tf_data.get(thread))
    return read_system_file(Path(f"/proc/self/task/{number}/stat")).rpartition(") ")[2].split()
