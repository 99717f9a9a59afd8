import re
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count, pairwise

import psutil
import pytest

from stand_in.nvml import VERSION_MISMATCH, WORKS, Card
from support import ROOT, python
from tfdyno.machine import hardware
from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.cases import Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options
from tfdyno.studies.study import TENSORFLOW, Study
from tfdyno.util.files import lock
from tfdyno.workdir.measuring import Job, run_job
from tfdyno.workdir.store import Store
from tfdyno.workdir.validity import Conditions
from workflow_support import descendants

CASES = [Case("toy", name, mode, "cpu", "1") for name, mode in ("ax", "bx", "cy")]
RUNNERS = dict.fromkeys(("cpu", "gpu"), "toy_runner")
STUDY = Study(
    ROOT / "toy",
    None,
    None,
    RUNNERS,
    {},
    process_of=lambda case: case.variant,
    group_of=lambda case: case.size,
)


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    return Job(
        STUDY,
        "cpu",
        CASES,
        Conditions({}, 2),
        Store(tmp_path / "store"),
        "first",
        log="the.log",
        data=tmp_path,
        scratch_parent=tmp_path,
    )


def run(job, say=print, replicates=2, since="", extra=0, seed=0, timeout=None, locks=(), **changes):
    """The measurements by workload, and the calls that the workers saw."""
    log = job.data / "calls"
    log.write_text("")
    (job.data / "slices").write_text("")
    conditions = Conditions({}, replicates, since, extra_replicates=extra)
    options = Options(seed, timeout, locks=locks)
    measurements = run_job(
        replace(job, conditions=conditions, options=options, **changes), Progress("toy", say)
    )
    calls = [line.split() for line in log.read_text().splitlines()]
    return {measurement.case.workload: measurement for measurement in measurements}, calls


def names(calls):
    return "".join(sorted(call[0] for call in calls))


def slices(job):
    lines = (line.split() for line in (job.data / "slices").read_text().splitlines())
    return [(name, *map(float, figures)) for name, *figures in lines]


def with_settings(**settings):
    return [replace(case, settings=settings) for case in CASES]


def test_each_round_has_fresh_processes_with_all_usable_cores(job, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "77")
    measurements, calls = run(job, cases=with_settings(recalls=True))
    assert names(calls[:3]) == names(calls[3:]) == "abc"
    a1, b1, c1, a2, b2, c2 = (call[1] for call in sorted(calls[:3]) + sorted(calls[3:]))
    assert (a1, a2) == (b1, b2) and len({a1, c1, c2, a2}) == 4
    assert {call[2] for call in calls} == {str(usable_cores())}
    assert all(m.status == "ok" and len(m.calibration) == 2 for m in measurements.values())
    first, second = measurements["a"].replicates
    assert (first.round, second.round) == (1, 2) and first.timings["startup"][0] > 0
    assert min(first.values["calibration"]) > 0 < min(first.values["parallel_copy"])
    assert second.values["answer"][0] in (int(a1), int(c1))
    assert not (job.data / ".tfdyno-scratch").exists()


def test_the_cases_of_a_group_take_turns_one_at_a_time_in_a_seeded_random_order(job):
    def order(seed):
        settings = ({"slices": 12}, {"slices": 3}, {"slices": 12, "keeps_its_loop": True})
        cases = [replace(case, settings=own) for case, own in zip(CASES, settings, strict=True)]
        run(job, replicates=1, since=str(next(runs)), cases=cases, seed=seed)
        taken = slices(job)
        assert all(earlier[2] <= later[1] for earlier, later in pairwise(taken))
        return "".join(name for name, *_ in taken)

    runs = count()
    first = order(0)
    assert first == order(0) != order(1)
    assert Counter(first) == {"a": 12, "b": 3, "c": 12} and sorted(first[:3]) == list("abc")
    assert "aaaa" not in first and "cccc" not in first and first.rindex("b") > len(first) / 2


def test_only_a_groups_workers_are_alive_together(job):
    def count_workers(self, work):
        alive.add(sum(name == "tfdyno.measure.worker" for name, _ in descendants(psutil.Process())))

    alive = set()
    cases = [replace(case, variant=case.workload) for case in CASES]
    cases[2] = replace(cases[2], size="2")
    progress = type("Counting", (Progress,), {"advance": count_workers})("toy", print)
    run_job(replace(job, cases=cases), progress)
    assert alive == {1, 2}


def test_a_worker_that_waits_is_stopped_even_if_it_would_spin(job):
    (job.data / "c.spin").touch()
    measurements, _ = run(job, replicates=1, cases=with_settings(slices=3, watches=True))
    assert [m.reason for m in measurements.values()] == [""] * 3 and len(slices(job)) == 9


def test_extra_rounds_go_where_a_ratio_is_still_wide_whatever_its_value(job, monkeypatch):
    monkeypatch.setattr(Goal, "spare_seconds", lambda goal, first_rounds: 1e6)
    cases = []
    for size, (plain, other, times) in enumerate([("a", "b", [9, 9]), ("c", "d", [1, 3])]):
        reference = Case("toy", plain, "x", "cpu", str(size))
        settings = {"times": times}
        cases += [reference, replace(reference, workload=other, settings=settings)]
        cases[-1] = replace(cases[-1], reference=reference.key)
    measurements, calls = run(job, extra=2, cases=cases)
    assert names(calls) == "aabbccccdddd"
    assert [r.values["only_steady"][0] for r in measurements["d"].replicates] == [0, 1, 1, 1]
    assert run(job, extra=2, cases=cases, run="second") == (measurements, [])


def test_a_case_that_is_measured_once_comes_in_the_last_round(job):
    study = replace(STUDY, is_measured_once=lambda case: case.workload == "c")
    measurements, _ = run(job, study=study, cases=CASES[1:])
    assert [[r.round for r in m.replicates] for m in measurements.values()] == [[1, 2], [2]]
    assert measurements["c"].status == "ok"


def test_a_crash_in_a_slice_costs_one_case_and_is_told_at_once(job):
    (job.data / "a.late").touch()
    said = []
    measurements, _ = run(job, said.append, cases=with_settings(slices=4))
    assert [len(m.replicates) for m in measurements.values()] == [0, 2, 2]
    assert re.fullmatch(r"toy: round 1 of 2, 3 cases; about \d+ s left", said[0])
    assert said[1].startswith("failed: toy/a/x/cpu/1: its process was killed by SIGKILL")
    assert said[2].startswith("toy: round 2 of 2, 2 cases")


def test_a_case_that_runs_out_of_memory_beside_its_group_is_tried_alone(job):
    (job.data / "c.crowded").touch()
    measurements, calls = run(job, replicates=1)
    assert {m.status for m in measurements.values()} == {"ok"} and names(calls) == "abcc"


def test_so_is_one_that_linux_killed_for_memory(job, monkeypatch):
    monkeypatch.setattr(hardware, "kills_for_memory", count().__next__)
    (job.data / "c.kill").touch()
    measurements, calls = run(job, replicates=1)
    assert names(calls) == "abcc" and measurements["c"].reason.startswith("out of memory")


def test_a_gpu_in_exclusive_mode_gets_one_worker_at_a_time(job, nvidia_driver):
    nvidia_driver(Card(is_exclusive=True))
    run(job, replicates=1, device="gpu", cases=with_settings(slices=4))
    assert "cccc" in "".join(name for name, *_ in slices(job))


def test_a_result_is_kept_under_a_new_recipe_that_gave_the_same_data(job):
    first, _ = run(job, replicates=1)
    wanted = Conditions({}, 1, recipe={"seed": "5"})
    assert run_job(replace(job, conditions=wanted, run="second"), Progress("toy", print)) == list(
        first.values()
    )
    assert job.store.load(CASES[0]).conditions == wanted


def test_a_second_run_measures_nothing_and_keeps_the_first_runs_name(job):
    first, _ = run(job)
    second, calls = run(job, run="second")
    assert calls == [] and second == first


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"since": "new hardware"}, "abc"),
        ({"data_description": {"name": "a", "digest": "other", "filter": "none"}}, "abc"),
        ({"study": replace(STUDY, libraries=("numba",))}, "abc"),
        ({"study": replace(STUDY, packages=("kernels",))}, "abc"),
        ({"cases": [*CASES[:2], replace(CASES[2], settings={"seed": 1})]}, "c"),
        ({"cases": [*CASES[:2], replace(CASES[2], version=2)]}, "c"),
        ({"study": replace(STUDY, times_the_disk=True)}, "abc"),
    ],
)
def test_a_change_measures_what_it_affects(job, change, expected):
    run(job, replicates=1)
    assert names(run(job, replicates=1, **change)[1]) == expected


@pytest.mark.parametrize(
    "fault, reason",
    [("raise", "ValueError: a wrong answer"), ("kill", "killed by SIGKILL"), ("greed", "memory")],
)
def test_a_failure_costs_one_case_and_only_that_is_retried(job, fault, reason):
    (job.data / f"a.{fault}").touch()
    measurements, _ = run(job)
    assert [m.status for m in measurements.values()] == ["failed", "ok", "ok"]
    assert reason in measurements["a"].reason and measurements["a"].reason.endswith("See the.log")

    (job.data / f"a.{fault}").unlink()
    measurements, calls = run(job, run="second")
    assert names(calls) == "aa"
    assert [(m.status, m.reason, m.run) for m in measurements.values()] == [
        ("ok", "", run_name) for run_name in ("second", "first", "first")
    ]


@pytest.mark.workflow
def test_a_case_that_hangs_fails_alone(job):
    (job.data / "a.hang").touch()
    measurements, _ = run(job, replicates=1, timeout=4)
    assert [m.status for m in measurements.values()] == ["failed", "ok", "ok"]
    assert "it took more than 4 s" in measurements["a"].reason


def test_a_case_that_skips_itself_is_asked_once(job):
    (job.data / "a.skip").touch()
    measurements, calls = run(job)
    assert names(calls + run(job)[1]) == "abbcc"
    assert (measurements["a"].status, measurements["a"].reason) == ("skipped", "no peer")


def test_an_interrupted_job_keeps_its_finished_rounds(job):
    def interrupt(message):
        if "round 2" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(job, interrupt)
    measurements, calls = run(job, run="second")
    assert names(calls) == "abc"
    assert [replicate.run for replicate in measurements["a"].replicates] == ["first", "second"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace("[0.5]", "[0.9]"),
        lambda text: text.replace("[0.5]", "null"),
    ],
)
def test_a_damaged_store_entry_is_measured_again(job, damage):
    run(job, replicates=1)
    (entry,) = (path for path in job.store.folder.iterdir() if '"b"' in path.read_text())
    entry.write_text(damage(entry.read_text()))
    assert names(run(job, replicates=1)[1]) == "b"


@pytest.mark.skipif(sys.platform != "linux", reason="a daemon is found through /proc")
@pytest.mark.parametrize("fault, reason", [("fork", ""), ("die", "status 3")])
def test_what_the_users_code_starts_ends_with_its_case(job, fault, reason):
    (job.data / f"a.{fault}").touch()
    with (job.data / "lock").open("a") as guard:
        assert lock(guard.fileno())
        measurements, _ = run(job, replicates=1, timeout=200, locks=[guard.fileno()])
    assert [m.status for m in measurements.values()] == ["failed" if reason else "ok", "ok", "ok"]
    assert reason in measurements["a"].reason
    for pid in map(int, (job.data / "stragglers").read_text().split()):
        with suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 10  # a killed process still needs a turn to die
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
    with (job.data / "lock").open("a") as guard:
        assert lock(guard.fileno())


@pytest.mark.parametrize("start, status", [(WORKS, "skipped"), (VERSION_MISMATCH, "failed")])
def test_gpu_cases_are_not_tried_without_a_usable_gpu(job, nvidia_driver, start, status):
    nvidia_driver(start=start)
    measurements, calls = run(job, device="gpu")
    assert calls == []
    assert all(m.status == status and m.reason for m in measurements.values())


def test_a_worker_that_waits_for_its_turn_ends_when_its_job_is_killed(job):
    script = (
        "import os, time; from tfdyno.measure.processes import Options, Setup, Worker;"
        "worker = Worker(Setup.of_runner('toy_runner'), Options());"
        "worker.answer(); worker.pause();"
        "print(worker.pid, flush=True); time.sleep(0.1); os.kill(os.getpid(), 9)"
    )
    # The worker holds the captured output open, so this returns only once it has ended.
    assert int(python("-c", script).stdout) > 0


@pytest.fixture
def on_hopper(job, nvidia_driver, monkeypatch):
    nvidia_driver(Card(name="NVIDIA H100", capability=9.0), version="535.9")
    monkeypatch.setenv("CUDA_CACHE_PATH", str(job.data / "cache"))
    study = replace(STUDY, main_libraries=TENSORFLOW, group_of=lambda case: case.variant)
    return replace(job, device="gpu", study=study)


@pytest.mark.workflow
def test_the_drivers_first_compile_is_neither_timed_nor_limited(on_hopper):
    (on_hopper.data / "a.compile").write_text("4")
    said = []
    results, calls = run(on_hopper, said.append, replicates=1, timeout=3)
    assert names(calls) == "aabbc" and "compiled kernels" in " ".join(said)
    assert {(m.status, len(m.replicates)) for m in results.values()} == {("ok", 1)}
    assert names(run(on_hopper, replicates=1, since="later")[1]) == "abc"


def test_a_failure_names_a_driver_that_is_too_old(on_hopper):
    (on_hopper.data / "c.kill").touch()
    reason = run(on_hopper, replicates=1, cases=CASES[2:])[0]["c"].reason
    assert reason.endswith("needs driver 555 or later, not 535.9. Upgrade it. See the.log")
