"""Finds the user's lines at which the set-up and Python input spend their time."""

from __future__ import annotations

import functools
import inspect
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from tfdyno.machine.hardware import read_system_file
from tfdyno.probe import imports, private
from tfdyno.probe.ledger import INPUT, LEDGER, OTHER_CODE, STEP, Account, Seconds
from tfdyno.probe.lines import own_frames
from tfdyno.util.garbage import without_collecting

_EVERY, _QUICK_SWITCH = 0.02, 0.0001  # seconds
_SUPPLIES = ("__getitem__", "__next__")
_in_tf_data: dict[int, int] = {}  # the threads on which it calls Python, with the kernel's number
_python_cpu = 0.0  # the processor's seconds in those calls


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
    # Processor time while the input's code ran: of tf.data's calls of Python, and of the process.
    input_cpu: float = 0
    all_cpu: float = 0
    _clocks: tuple[float, float] | None = None  # of those two, at the last sample

    @property
    def mostly_waits(self) -> bool | None:
        """The input's code. None if it was not seen, or the system does not tell."""
        waiting, computing = sum(self.waiting.values()), sum(self.computing.values())
        return waiting > computing if waiting or computing else None

    def take(self, script: int, seconds: float) -> None:
        current = LEDGER.current
        before, now = self._clocks, (_python_cpu, time.process_time() - time.thread_time())
        self._clocks = now
        if LEDGER.is_paused:
            return
        frame = sys._current_frames().get(script) if current is OTHER_CODE else None
        if own := next(own_frames(frame), None):
            self.setup[_line(own, current.kind)] += seconds
        if current.kind in (STEP, INPUT) and self.take_input(script, seconds) and before:
            self.input_cpu += now[0] - before[0]
            self.all_cpu += now[1] - before[1]

    def take_input(self, script: int, seconds: float) -> bool:
        """Whether any of the input's code was running."""
        frames = sys._current_frames()
        supplying = {t: f for t, f in frames.items() if _supplies(t, f, script)}
        lines = {t: _line(next(own_frames(f)), INPUT) for t, f in supplying.items()}
        places = {thread: frame.f_lasti for thread, frame in supplying.items()}
        # Reading these lets go of Python's lock, so a thread that lacked only that is running.
        states = {thread: _state_of(thread) for thread in supplying}
        later = sys._current_frames()
        is_asleep = all(
            states[thread] != "R" and later.get(thread) is frame and frame.f_lasti == places[thread]
            for thread, frame in supplying.items()
        )
        for line in set(lines.values()):
            self.input[line] += seconds
            if all(states.values()):
                (self.waiting if is_asleep else self.computing)[line] += seconds
        return bool(lines)


@contextmanager
def sampling(only_input: bool = False) -> Iterator[Samples]:
    """`only_input` is for a short slice of a pipeline, after the script has ended."""
    samples, script, has_ended = Samples(), threading.get_ident(), threading.Event()
    take, every = (samples.take_input, _EVERY / 5) if only_input else (samples.take, _EVERY)
    _watch_tf_data()

    def sample() -> None:
        before, draws = LEDGER.clock(), random.Random(0)
        while not has_ended.wait(every):
            if LEDGER.current.kind in (STEP, INPUT) or only_input:
                _interrupt_soon(draws)
            before, seconds = (now := LEDGER.clock()), now - before
            # Python 3.11 can deadlock or crash if it collects while it reads another's stack.
            with without_collecting():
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


@functools.cache
def _watch_tf_data() -> None:
    def note_thread(real: Callable[..., Any], *args: Any) -> Any:
        global _python_cpu
        _in_tf_data[threading.get_ident()], began = threading.get_native_id(), time.thread_time()
        try:
            return real(*args)
        finally:
            spent = time.thread_time() - began
            _python_cpu += spent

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


def _state_of(thread: int) -> str:
    """Linux's letter for it, in which R is running or ready to."""
    numbers = (known.native_id for known in threading.enumerate() if known.ident == thread)
    number = next(numbers, _in_tf_data.get(thread))
    return read_system_file(Path(f"/proc/self/task/{number}/stat")).rpartition(") ")[2][:1]
