import numpy as np
import pytest

from tfdyno.analysis import training
from tfdyno.analysis.findings import find
from tfdyno.analysis.results import summarise
from tfdyno.analysis.statistics import geometric_mean
from tfdyno.measure.format import Case, Measurement, Replicate, Run
from tfdyno.report import numbers, wording


def measured(variant, seconds, device="cpu", study="training", ceiling=""):
    replicates = [Replicate({"steady": [s, s, 50 * s]}, 100, "examples/s", device) for s in seconds]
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
    assert summaries[0].seconds is None and find(summaries) == []


def test_findings_name_the_faster_side_and_leave_out_noise():
    def sentences(*measurements):
        summaries = results(*measurements)
        return [wording.sentence(finding, summaries) for finding in find(summaries)]

    assert sentences(measured("graph", [2, 4, 6]), measured("eager", [1, 2, 3])) == [
        "On the CPU, eager mode trains the CNN 2.00× as fast as graph mode (2.00 to 2.00). "
        "Try run_eagerly=True for this model."
    ]
    assert sentences(measured("graph", [1, 2, 1]), measured("eager", [2, 1, 2])) == []
    assert sentences(measured("graph", [1]), measured("eager", [9])) == []
    assert sentences(measured("graph", [8, 8]), measured("graph", [1, 1], "gpu")) == [
        "The GPU trains the CNN 8.00× as fast as the CPU (8.00 to 8.00). Train it on the GPU."
    ]


def test_compiling_is_repaid_when_the_saved_time_equals_its_cost():
    graph, eager = measured("graph", [1, 1]), measured("eager", [3, 3])
    for measurement, first in ((graph, 5.25), (eager, 0.75)):
        for replicate in measurement.replicates:
            replicate.timings["first"], replicate.values["steps"] = [first], [4]
    summaries = results(graph, eager)
    assert training.compile_seconds(summaries[0]) == pytest.approx(5)
    assert training.payoff_steps(summaries, summaries[0]) == pytest.approx(10, abs=1)
    assert training.payoff_steps(summaries, summaries[1]) is None


def test_time_to_accuracy_ends_with_the_first_epoch_that_reaches_it():
    graph = measured("graph", [2])
    graph.replicates[0].timings["first_epoch"] = [5]
    graph.replicates[0].values["accuracy"] = [0.5, float(np.float32(0.9)), 0.8, 0.95]
    (result,) = results(graph)
    assert [training.seconds_to_accuracy(result, a) for a in (0.5, 0.9, 0.99)] == [5, 7, None]


@pytest.mark.parametrize(
    "seconds, text",
    [(0.99996, "1.00 s"), (1234.5, "1,230 s"), (0.0123, "12.3 ms"), (4e-7, "0.400 µs")],
)
def test_durations(seconds, text):
    assert numbers.duration(seconds) == text
