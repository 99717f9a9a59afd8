"""What `compare` makes of a neighbour, of the machine's drift and of a history."""

import json

import numpy as np
import pytest

from runs_support import GRAPH, row, run_of, store
from tfdyno.results import levels
from tfdyno.results.comparison import compare
from tfdyno.results.summaries import summarise

OTHERS = [f"toy/{case}/tuned/cpu/1" for case in range(4)]


def seen(key, seconds, contention=0.0, calibration=1.0, parallel_copy=1.0):
    """Each figure is one for all five rounds, or a list."""
    measurement = row(key, seconds)
    values = {"contention": contention, "calibration": calibration, "parallel_copy": parallel_copy}
    for name, value in values.items():
        for replicate, own in zip(measurement.replicates, np.broadcast_to(value, 5), strict=True):
            replicate.values[name] = [float(own)]
    measurement.calibration = [r.values["calibration"][0] for r in measurement.replicates]
    return measurement


def among_others(measurement, day, **conditions):
    return run_of(measurement, *(seen(key, 1, **conditions) for key in OTHERS), day=day)


def judged(base, new, **conditions):
    runs = among_others(base, 1), among_others(new, 2, **conditions)
    return compare(*map(summarise, runs))[0]


@pytest.mark.parametrize("work, verdict", [(1, "same"), (1.5, "slower")])
def test_a_neighbour_in_some_slices_and_rounds_is_left_out(work, verdict):
    new = seen(GRAPH, [work * t for t in (1, 9, 1.01, 3, 0.99)], contention=[0, 1, 0.1, 0.8, 0])
    for replicate in new.replicates:
        replicate.timings["steady"] += [40, 2]
    change = judged(seen(GRAPH, 1), new)
    assert change.verdict == verdict and change.seconds == pytest.approx((1, work), rel=0.01)


@pytest.mark.parametrize(
    "base, new, rest, cause",
    [
        ({}, {"contention": [0, 1, 1, 1, 1]}, {}, "in the new run, other programs used its cores"),
        ({}, {"contention": 1}, {"contention": 1}, "in the new run, other programs"),
        ({}, {"calibration": 2.5}, {}, "in the new run, the machine was slow"),
        ({"parallel_copy": 0.7}, {}, {}, "in the base run, the machine's memory was unusually"),
    ],
)
def test_a_disturbed_case_is_not_slower(base, new, rest, cause):
    change = judged(seen(GRAPH, 1, **base), seen(GRAPH, 2, **new), **rest)
    assert not change.is_regression and change.reason.startswith(f"too disturbed to judge: {cause}")


def test_a_fast_round_counts_even_if_the_machine_seemed_slow():
    new = seen(GRAPH, [1.4, 1, 1.05, 1.1, 1.41], calibration=[1, 1.3, 1.3, 1.3, 1])
    change = judged(seen(GRAPH, 1), new)
    assert not change.is_regression and change.seconds[1] == pytest.approx(1.18, abs=0.01)


def test_a_disturbed_base_hides_no_slowdown_and_shows_no_gain():
    base = seen(GRAPH, 2, contention=1)
    assert [judged(base, seen(GRAPH, t)).verdict for t in (1, 2, 4)] == ["unclear"] * 2 + ["slower"]


def test_a_load_that_is_always_there_is_no_disturbance():
    runs = (among_others(seen(GRAPH, t, contention=1), t, contention=1) for t in (1, 2))
    assert compare(*map(summarise, runs))[0].verdict == "slower"


@pytest.mark.parametrize(
    "case, machine, verdict", [(1.2, 1, "slower"), (1.2, 1.2, "unclear"), (1.5, 1.5, "slower")]
)
def test_the_calibration_excuses_drift_but_no_more(case, machine, verdict):
    change = judged(seen(GRAPH, 1), seen(GRAPH, case, calibration=machine), calibration=machine)
    assert change.verdict == verdict and change.ratio.value == pytest.approx(case)


def test_another_processor_has_no_excuse():
    new = seen(GRAPH, 1.2, calibration=1.2)
    new.fingerprint["hardware"]["cpu"] = "Toy 8000"
    assert judged(seen(GRAPH, 1), new, calibration=1.2).verdict == "slower"


def nights(folder, times, calibrations=None, upgrade_on=99):
    for day, seconds in enumerate(times, start=1):
        measurement = seen(GRAPH, seconds, calibration=(calibrations or {}).get(day, 1))
        if day >= upgrade_on:
            measurement.fingerprint["libraries"]["tensorflow"] = "2.23.0"
        store(folder, run_of(measurement, day=day))
    return sorted(folder.glob("history/*"))[0], folder


def test_a_history_says_how_much_a_case_varies(tfdyno, tmp_path):
    tfdyno("compare", *nights(tmp_path / "uneven", [1, 1.3, 1.05, 1.2, 0.95, 1.25, 1.3]))
    tfdyno("compare", *nights(tmp_path / "even", [1, 1.01, 1, 0.99, 1, 1.01, 1.3]), status=1)
    slow_machine = nights(tmp_path / "hot", [1, 1.01, 1, 0.99, 1, 1.01, 1.2], {7: 1.2})
    tfdyno("compare", *slow_machine, status=1)


def test_it_names_the_run_and_the_cause_of_a_new_level(tfdyno, tmp_path):
    sources = nights(tmp_path, [1, 1.02, 3, 1, 0.98, 1.01, 1.5, 1.52, 1.49], upgrade_on=7)
    tfdyno("report", tmp_path, "--output", "page.html")
    page = (tmp_path / "page.html").read_text()
    for text in (tfdyno("compare", *sources, status=1).out, page):
        assert text.count("From the run of") == 1
        assert f"on (20260107T000000Z-0000), {GRAPH} took 1.49× the time" in text
        assert "What changed there: tensorflow: 2.22.0 → 2.23.0." in text
    assert "the level changed at 2026-01-07" in page


def test_a_disturbed_run_names_the_command_that_settles_it(tfdyno, tmp_path):
    new = seen(GRAPH, 2, contention=1)
    new.fingerprint["libraries"]["tensorflow"] = "2.23.0"
    files = [store(tmp_path, among_others(m, day)) for day, m in ((1, seen(GRAPH, 1)), (2, new))]
    text = tfdyno("compare", *files).out
    assert "The runs were too disturbed to judge 1 case." in text
    command = "versus --study training --base pip=tensorflow==2.22.0 --new pip=tensorflow==2.23.0"
    assert f"  tfdyno {command}\n" in text
    tfdyno(*command.split(), "--dry-run")
    assert json.loads(tfdyno("compare", *files, "--json", "--strict", status=1).out)[0][
        "regression"
    ]


@pytest.mark.parametrize("runs, start, end", [(8, 4, 8), (40, 37, 40), (1000, 400, 406)])
def test_a_level_is_found_where_it_begins(runs, start, end):
    found = []
    for seed in range(40):
        rates = np.random.default_rng(seed).lognormal(0, 0.03, runs)
        rates[start:end] /= 1.5
        found.append([at for at, _ in levels.changes(rates, 0.12)])
    assert found.count([start, end][: 1 + (end < runs)]) >= 38


@pytest.mark.parametrize("runs", [6, 30, 1000])
def test_noise_and_bad_nights_make_no_level(runs):
    def has_a_level(seed):
        generator = np.random.default_rng(seed)
        rates = generator.lognormal(0, 0.06, runs)
        rates[generator.integers(7) :: 7] /= 2
        return bool(levels.changes(rates, 0.12))

    assert sum(map(has_a_level, range(100))) <= 2
