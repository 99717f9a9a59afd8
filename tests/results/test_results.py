from dataclasses import replace

import numpy as np
import pytest

from tfdyno.measure.cases import Case, Replicate
from tfdyno.results import formatting
from tfdyno.results.runs import Declaration, Measurement, Metric, Run
from tfdyno.results.statistics import geometric_mean
from tfdyno.results.summaries import summarise


def measured(variant, seconds, device="cpu", study="training", ceiling=""):
    replicates = [
        Replicate({"steady": [s, s, 50 * s]}, 100, "examples/s", device, round=number)
        for number, s in enumerate(seconds, start=1)
    ]
    case = Case(
        study, "cnn", variant, device, "4", settings={"steps_per_execution": 1}, ceiling=ceiling
    )
    return Measurement(case, "local", "node", "run", {}, "ok", replicates=replicates)


def results(*measurements):
    return summarise(Run("run", "machine", {}, list(measurements)))


def test_the_interval_is_students_on_a_log_scale():
    estimate = geometric_mean([1, 2, 4])
    factor = 2 ** (4.302653 / 3**0.5)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx(
        (2, 2 / factor, 2 * factor)
    )
    assert geometric_mean([3]).low is None


def test_the_interval_covers_the_truth_95_times_in_100():
    draws = np.random.default_rng(0).lognormal(0, 0.05, (2000, 5))
    misses = sum(geometric_mean(replicates).differs_from_one for replicates in draws)
    assert 70 < misses < 130


def test_a_summary_resists_one_slow_sample_and_relates_to_its_ceiling():
    copy = measured("copy", [1, 1])
    result, _ = results(measured("tuned", [2, 8], ceiling=copy.case.key), copy)
    assert (result.seconds.value, result.throughput.value, result.of_limit) == pytest.approx(
        (4, 25, 0.25)
    )


def test_a_failed_case_has_no_figures_even_with_some_replicates():
    failed = measured("graph", [1, 1])
    failed.status = "failed"
    summaries = results(failed, measured("eager", [2, 2]))
    assert summaries[0].seconds is None and summaries[0].typical("steady") is None


@pytest.mark.parametrize("combine, value", [("median", 2), ("mean", 4), ("min", 1), ("max", 9)])
def test_a_metric_combines_its_replicates_as_declared(combine, value):
    measurement = measured("graph", [1, 1, 1], study="toy")
    for replicate, last in zip(measurement.replicates, (9, 1, 2), strict=True):
        replicate.values["watts"] = [100, last]
    studies = {"toy": Declaration([Metric("power", "W", "watts", combine)])}
    (result,) = summarise(Run("run", "machine", {}, [measurement], studies=studies))
    assert result.metrics == {"power": value}


@pytest.mark.parametrize(
    "seconds, text",
    [(0.99996, "1.00 s"), (1234.5, "1,230 s"), (0.0123, "12.3 ms"), (4e-7, "0.400 µs")],
)
def test_durations(seconds, text):
    assert formatting.duration(seconds) == text


def test_the_ends_of_an_interval_have_the_unit_of_its_middle():
    assert [formatting.long_duration(end, 106) for end in (81, 135)] == ["1.35 min", "2.25 min"]


def sliced(variant, seconds, run="run", reference=""):
    measurement = measured(variant, seconds)
    measurement.case = replace(measurement.case, reference=reference)
    measurement.calibration = [1, 2]
    for replicate in measurement.replicates:
        replicate.run = run
    return measurement


def test_drift_cancels_in_a_speedup_only_if_both_cases_met_it():
    eager = sliced("eager", [3, 6, 12, 3])
    graph = sliced("graph", [1, 2, 4, 1], reference=eager.case.key)
    paired = results(graph, eager)[0].speedup
    assert (paired.low, paired.high) == pytest.approx((3, 3)) and paired.differs_from_one
    later = sliced("graph", [1, 2, 4, 1], "later", eager.case.key)
    apart = results(later, eager)[0].speedup
    assert apart.value == pytest.approx(3) and apart.low < 1


def test_a_speedup_is_paired_over_the_rounds_that_both_cases_had():
    eager = sliced("eager", [3, 6, 12])
    graph = sliced("graph", [1, 2, 4, 50], reference=eager.case.key)
    assert results(graph, eager)[0].speedup.low == pytest.approx(3)


def test_a_replicate_in_slices_drops_its_fastest_and_slowest_fifth():
    steady = {"steady": [0.01, 1, 2, 32, 900]}
    assert Replicate(steady, 1, "x/s", "cpu").seconds == pytest.approx(4)
    one_cold = Replicate({"steady": [70, 13, 12]}, 1, "x/s", "cpu")
    assert one_cold.seconds == pytest.approx(13)
