import os
import pty
import re
import sys
import termios
import time

import pytest

from tfdyno.measure.progress import Progress, in_words
from tfdyno.measure.timing import Budget, repeat, run_alone


@pytest.fixture
def clock(monkeypatch):
    """Moves only by what is added to it."""
    ticks = []
    for name in ("perf_counter", "monotonic"):
        monkeypatch.setattr(time, name, lambda: sum(ticks))
    return ticks


def run(clock, warm, cold, seconds, fewest=1):
    """A call that is slow for the first time in each slice. Gives its timings and its progress."""
    upcoming, shares = [], []

    def call():
        clock.append(upcoming.pop() if upcoming else warm)
        return clock[-1]

    trial = repeat(call, Budget(seconds, fewest), lambda: upcoming.append(cold))
    try:
        while True:
            shares.append(next(trial))
            clock.append(60)  # the other cases' turns
    except StopIteration as end:
        return end.value.timings(), shares


def test_a_cold_start_and_the_wait_for_a_turn_are_left_out(clock):
    timings, shares = run(clock, 0.001, 0.008, seconds=0.5)
    assert timings["steady"] == pytest.approx([0.001] * 5)
    assert timings["timed"] == pytest.approx([0.46], abs=0.005)
    assert shares == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1], abs=0.01)


@pytest.mark.parametrize(
    "seconds, fewest, calls", [(0.1, 1, 1), (0.9, 1, 3), (0.9, 6, 6), (0.1, 6, 2)]
)
def test_a_long_call_is_a_slice_and_none_is_wasted(clock, seconds, fewest, calls):
    timings, _ = run(clock, 0.3, 0.3, seconds, fewest)
    assert timings["steady"] == [0.3] * calls == [tick for tick in clock if tick != 60]


def test_the_time_left_follows_the_jobs_own_pace_and_counts_later_jobs(clock):
    said = []
    progress = Progress("toy", said.append, later_seconds=600)
    progress.begin_round(1, 2, 3, work_left=1200)
    clock.append(1810)
    progress.advance(600)
    progress.begin_round(2, 2, 1, work_left=600)
    assert said == [
        "toy: round 1 of 2, 3 cases; about 30 min left",
        "toy: round 2 of 2, 1 case; about 40 min left",
    ]
    assert list(map(in_words, (1, 42, 7200))) == ["10 s", "40 s", "2.0 h"]


@pytest.mark.parametrize("has_terminal", [False, True])
def test_only_a_terminal_gets_a_line_that_is_redrawn(monkeypatch, has_terminal):
    screen, keyboard = pty.openpty() if has_terminal else os.pipe()
    if has_terminal:
        termios.tcsetwinsize(keyboard, (24, 80))
    with os.fdopen(keyboard, "w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        progress = Progress("toy", print, redraw_every=0)
        progress.begin_round(1, 1, 1, work_left=4000)
        progress.advance(1000)
        progress.tell("failed: x")
        progress.close()
    shown = b""
    while b"failed: x" not in shown:
        shown += os.read(screen, 1000)
    os.close(screen)
    assert bool(re.search(rb"\rtoy: 25%, about \d+ s left\r +\rfailed", shown)) == has_terminal
    assert (b"%" in shown) == has_terminal


@pytest.mark.parametrize("filling", [0.02, 0.08, 0.12])
def test_a_slice_waits_for_a_cache_that_is_slow_to_fill(monkeypatch, filling):
    clock = {"now": 0.0, "turn": 0.0}

    def call():
        seconds = 0.001 * max(1, 2 - (clock["now"] - clock["turn"]) / filling)
        clock["now"] += seconds
        return seconds

    monkeypatch.setattr(time, "perf_counter", lambda: clock["now"])
    trial = repeat(call, Budget(0.4), lambda: clock.update(turn=clock["now"]))
    assert run_alone(trial).steady == pytest.approx([0.001] * 4, rel=0.05)
