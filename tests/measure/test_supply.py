"""Workers that are forked, or started ahead of their round."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tfdyno.measure import rounds, supply
from tfdyno.measure.cases import Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.tasks import Options, Setup, Task
from tfdyno.measure.worker import HIDDEN_VARIABLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
RUNNER = """
import os, signal, sys
from tfdyno.measure.cases import Replicate

IMPORTER = os.getpid()
try:
    import colorsys
except ImportError:
    colorsys = None

def measure(case, data):
    yield 0
    if case.workload == "killed":
        os.kill(os.getpid(), signal.SIGSEGV)
    if case.workload == "hangs":
        signal.pause()
    yield 1
    import colorsys as later
    values = {"importer": [IMPORTER], "worker": [os.getpid()], "hidden": [colorsys is None]}
    return Replicate({"first": [1], "steady": [1]}, 1, "x/s", "cpu", values)
"""


@pytest.fixture
def measure(tmp_path):
    (tmp_path / "importing.py").write_text(RUNNER)
    variables = {"PYTHONPATH": str(tmp_path), HIDDEN_VARIABLE: "colorsys"}
    setup = Setup.of_runner("importing", variables=variables)

    def run(names, goal, forks=True, **options):
        own = replace(setup, forks=forks)
        tasks = [Task(Case("toy", name, "", "cpu", ""), own, process=name) for name in names]
        before = set(psutil.Process().children(recursive=True))
        series = rounds.measure(tasks, goal, Options(**options))
        assert set(psutil.Process().children(recursive=True)) <= before
        return {task.case.workload: own for task, own in series.items()}

    return run


def seen(series, name):
    return [replicate.values[name][0] for replicate in series.replicates]


def test_a_round_imports_once_and_shares_no_process_with_another(measure):
    a, b = measure("ab", Goal(rounds=3, whole_rounds=0), starts_ahead=True).values()
    assert seen(a, "importer") == seen(b, "importer") and len(set(seen(a, "importer"))) == 3
    workers = seen(a, "worker") + seen(b, "worker")
    assert len({*workers, *seen(a, "importer"), os.getpid()}) == 10
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)
    assert all(seen(a, "hidden"))


def test_a_whole_round_has_no_forks_and_a_fork_no_time_of_its_set_up(measure):
    for series in measure("ab", Goal(rounds=2, whole_rounds=1)).values():
        assert ["first" in replicate.timings for replicate in series.replicates] == [True, False]
        assert seen(series, "worker")[0] == seen(series, "importer")[0]


def test_a_fork_that_dies_or_hangs_fails_alone_and_says_how(measure):
    series = measure(["killed", "hangs", "fine"], Goal(rounds=2, whole_rounds=0), timeout=3)
    assert series["killed"].reason == "its process was killed by SIGSEGV"
    assert "more than 3 s" in series["hangs"].reason
    assert len(series["fine"].replicates) == 2


@pytest.mark.parametrize("ahead, batches", [(True, [3]), (False, [1, 1, 1])])
def test_idle_cores_start_later_rounds_workers_and_no_more(measure, monkeypatch, ahead, batches):
    started, usual = [], supply.Supply._start

    def counted(self, setups):
        usual(self, setups)
        started.extend(filter(None, [sum(map(len, self._ready.values())) * bool(setups)]))

    monkeypatch.setattr(supply, "usable_cores", lambda: 8)
    monkeypatch.setattr(supply.Supply, "_start", counted)
    (series,) = measure("a", Goal(rounds=3), forks=False, starts_ahead=ahead).values()
    assert started == batches and len(set(seen(series, "worker"))) == 3


def test_a_further_round_counts_the_wait_for_workers_unless_some_are_ready(monkeypatch):
    monkeypatch.setattr(supply, "usable_cores", lambda: 2)
    source = supply.Supply(Options(starts_ahead=True))
    source.later_rounds, waits = 1, []
    setup = Setup.of_runner("colorsys")
    for _ in range(2):
        source.take([(setup, False)])[0].end()
        waits.append(source.next_wait)
    assert waits == [0, source.waited] and source.waited > 0
