import json
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from runs_support import GRAPH, ON_GPU, bare_run_of, row, run_of, store
from support import plant
from tfdyno.cli import main
from tfdyno.results.comparison import compare
from tfdyno.results.peers import against_peers, find_outliers
from tfdyno.results.summaries import summarise


def changes(base, new):
    return compare(summarise(run_of(*base)), summarise(run_of(*new, day=2)))


def simulated_verdicts(generator, slowdown):
    """One comparison of 40 cases, each with 5 replicates and 5% noise."""
    base, new = (
        [
            row(f"toy/{case}/tuned/cpu/1", list(times))
            for case, times in enumerate(factor * generator.lognormal(0, 0.05, (40, 5)))
        ]
        for factor in (1, slowdown)
    )
    runs = bare_run_of(*base), bare_run_of(*new, day=2)
    return [change.verdict for change in compare(*map(summarise, runs))]


def test_equal_machines_raise_an_alarm_in_at_most_2_of_100_comparisons():
    generator = np.random.default_rng(0)
    comparisons = [set(simulated_verdicts(generator, 1)) for _ in range(500)]
    alarms = fmean(bool(verdicts & {"faster", "slower"}) for verdicts in comparisons)
    print(f"comparisons with a false alarm: {alarms:.1%}")
    assert alarms <= 0.02


def test_a_slowdown_of_a_fifth_is_caught_9_times_in_10():
    generator = np.random.default_rng(0)
    verdicts = [verdict for _ in range(50) for verdict in simulated_verdicts(generator, 1.2)]
    caught = verdicts.count("slower") / len(verdicts)
    print(f"slowdowns caught: {caught:.1%}")
    assert caught >= 0.9


@pytest.mark.parametrize(
    "seconds, calibration, verdict",
    [
        (2, (), "slower"),
        (0.5, (), "faster"),
        (1.05, (), "same"),
        ([0.7, 1, 1.4], (), "unclear"),
        ([9], (), "unclear"),
        (1.2, (1, 1.05), "slower"),
        (1.15, (1, 1.3), "unclear"),
        (1.01, (1, 1.3), "unclear"),
        (2, (1, 1.3), "slower"),
        (1.01, (1, 1.11), "same"),
        (1.2, (*np.linspace(1, 1.05, 9), 3), "slower"),
    ],
)
def test_verdicts(seconds, calibration, verdict):
    (change,) = changes([row(GRAPH, 1)], [row(GRAPH, seconds, calibration=calibration)])
    assert (change.verdict, change.is_regression) == (verdict, verdict == "slower")


def test_other_settings_or_data_are_not_compared():
    (change,) = changes([row(GRAPH, 1, epochs=2)], [row(GRAPH, 5, epochs=3)])
    assert (change.ratio, change.reason) == (None, "epochs differs: 2, then 3")
    other = row(GRAPH, 5)
    other.fingerprint["data"] = {"digest": "d", "filter": None}
    (change,) = changes([row(GRAPH, 1)], [other])
    assert not change.is_regression and "data digest differs" in change.reason


def test_two_versions_of_a_case_are_not_compared():
    newer = row(GRAPH, 0.1)
    newer.case = replace(newer.case, version=2)
    (change,) = changes([row(GRAPH, 1)], [newer])
    assert (change.ratio, change.reason) == (None, "the case's version differs: 1, then 2")


@pytest.mark.parametrize(
    "before, after, is_lost", [(1, "skipped", True), (1, "failed", True), ("failed", 1, False)]
)
def test_a_case_that_stops_working_is_a_regression(before, after, is_lost):
    (change,) = changes([row(ON_GPU, before)], [row(ON_GPU, after)])
    assert change.is_regression == is_lost


def test_a_node_is_held_against_its_like_alone():
    def node(name, seconds, cpu="Toy 9000"):
        rows = [row(f"toy/{case}/tuned/cpu/1", seconds, name) for case in "ab"]
        for measurement in rows:
            measurement.fingerprint["hardware"]["cpu"] = cpu
        return rows

    rows = [*node("a", 1), *node("b", 1.02), *node("bad", 1.5), *node("old", 3, "Toy 1")]
    compared = against_peers(summarise(run_of(*rows)))
    assert [outlier.target for outlier in find_outliers(compared)] == ["bad"]


def test_the_command(tmp_path, capsys):
    base = store(tmp_path / "a", run_of(row(GRAPH, 1), row(ON_GPU, 1)))
    slow = [row(GRAPH, 2), row(ON_GPU, "skipped")]
    slow[0].fingerprint["hardware"]["usable_cores"] = 2
    store(tmp_path / "b", run_of(*slow, day=2))

    assert main(["compare", str(base), str(tmp_path / "b")]) == 1
    output = capsys.readouterr().out
    assert "usable cores: 4 → 2" in output and output.endswith("1 no longer working, 1 slower\n")
    assert main(["compare", str(tmp_path / "b"), str(base), "--json"]) == 0
    faster, regained = json.loads(capsys.readouterr().out)
    assert (faster["case"], faster["variant"], faster["verdict"]) == (GRAPH, "graph", "faster")
    assert faster["ratio_low"] < faster["ratio"] == pytest.approx(0.5)
    assert faster["ratio_high"] > 0.5 and regained["ratio"] is None
    assert main(["compare", str(base), str(tmp_path / "absent")]) == 2


@pytest.mark.parametrize(
    "new, cause",
    [
        (lambda base: base, "both sides are the same run"),
        (lambda base: run_of(*base.measurements, day=2), "it was not measured again"),
        (lambda base: run_of(row(GRAPH, 9, epochs=3), day=2), "epochs differs"),
        (lambda base: run_of(row("training/mlp/graph/cpu/1", 1), day=2), "nothing could be"),
        (lambda base: run_of(day=2), "nothing could be compared"),
    ],
)
@pytest.mark.parametrize("style", [(), ("--json",)])
def test_comparing_nothing_is_no_pass(tfdyno, tmp_path, new, cause, style):
    base = run_of(row(GRAPH, 1, epochs=2))
    store(tmp_path / "a", base)
    store(tmp_path / "b", new(base))
    answer = tfdyno("compare", "a", "b", *style, status=2)
    assert cause in answer.err and not answer.out


@pytest.mark.parametrize("kept", [0, 5, 500])
@pytest.mark.parametrize("name", ["history/20260103T000000Z-0000.json", ".tfdyno/current.json"])
def test_a_damaged_newest_run_is_not_replaced_by_an_older_one(tfdyno, tmp_path, name, kept):
    base = store(tmp_path / "a", run_of(row(GRAPH, 1)))
    older = store(tmp_path / "b", run_of(row(GRAPH, 1.001), day=2))
    newest = store(tmp_path / "c", run_of(row(GRAPH, 5), day=3))
    plant(tmp_path / "b" / name, newest.read_bytes()[:kept])
    assert name in tfdyno("compare", base, "b", status=2).err
    tfdyno("compare", base, older)
