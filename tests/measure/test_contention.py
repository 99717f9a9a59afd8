import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from support import plant
from tfdyno.machine.hardware import usable_cores
from tfdyno.measure import contention, rounds
from tfdyno.measure.cases import Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.tasks import Options, Setup, Task

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


def test_a_workers_own_children_are_not_other_programs():
    spin = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    before = contention._ticks_of(os.getpid())
    with subprocess.Popen([sys.executable, "-c", spin], **pipes) as child:
        child.stdout.readline()
        living = contention._ticks_of(os.getpid())
        child.communicate(b"\n")
    assert contention._ticks_of(os.getpid()) >= living >= before + 0.15 * os.sysconf("SC_CLK_TCK")


def test_a_busy_neighbour_counts():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as worker:
        before, started = contention.Counters.of(worker.pid), time.process_time()
        while time.process_time() < started + 0.3:
            pass
        after = contention.Counters.of(worker.pid)
        worker.communicate(b"\n")
    assert after.cores_taken_since(before) * (after.clock - before.clock) > 0.15


# Its set-up starts a burst on every core, and its slice notes whether that is over.
RUNNER = b"""
import os, pathlib, subprocess, time
from tfdyno.measure.cases import Replicate

def measure(case, data):
    for core in range(case.settings["cores"]):
        subprocess.run(["setsid", "-f", "sh", "-c", "timeout 1 yes >/dev/null; touch over"])
    time.sleep(0.3)
    yield 0
    seen = [float(os.path.exists("over"))]
    yield 1
    return Replicate({"steady": [1.0]}, 1, "", "cpu", values={"over": seen})
"""


def test_a_slice_waits_for_the_end_of_a_burst(tmp_path):
    plant(tmp_path / "bursting.py", RUNNER)
    python = Setup.of_runner("bursting", variables={"PYTHONPATH": str(tmp_path)})
    setup = Setup(python.command, python.variables, tmp_path)
    task = Task(Case("toy", "a", "x", "cpu", "1", settings={"cores": usable_cores()}), setup)
    series = rounds.measure([task], Goal(1), Options(wait_for_quiet=2))[task]
    assert series.replicates[0].values["over"] == [1]


@pytest.mark.parametrize(
    ("burst", "lull", "longest", "least", "most"),
    [
        (0, 1, 10, 0, 0),
        (1, 1, 0, 0, 0),
        (1, 3, 10, 25, 40),
        (9, 1, 10, 100, 120),  # sitting them all out would take 900 s
        (1, 0, 10, 10, 11),
    ],
)
def test_waiting_has_limits(monkeypatch, burst, lull, longest, least, most):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def cores_taken(seconds):
        clock.now += seconds
        return usable_cores() * (clock.now % (burst + lull) < burst)

    monkeypatch.setattr(contention, "time", clock)
    monkeypatch.setattr(contention.Waiter, "_cores_taken_now", lambda self: cores_taken(1 / 16))
    waiter = contention.Waiter(longest)
    for _ in range(800):
        if waiter.is_due:
            waiter.wait()
        waiter.notice(cores_taken(1 / 8))
    assert least <= clock.now - 100 <= most
