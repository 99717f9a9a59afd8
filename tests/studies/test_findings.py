"""Conclusions from made-up timings, most of which would need a GPU."""

import re
from dataclasses import replace

import numpy as np
import pytest

from runs_support import run_of
from tfdyno.measure.cases import Case, Replicate
from tfdyno.report import contents, page
from tfdyno.results.runs import Measurement
from tfdyno.results.summaries import summarise
from tfdyno.studies.training.findings import payoff

DRIFT = (1, 1.01, 0.99)


def row(key, seconds, work=1, values=None, **settings):
    times = seconds if isinstance(seconds, list) else [seconds * drift for drift in DRIFT]
    replicates = [
        Replicate({"steady": [t], "first": [9]}, work, "x/s", "cpu", values or {}) for t in times
    ]
    case = Case(*key.split("/"), settings=settings)
    return Measurement(case, "local", "node", "run", {}, "ok", replicates=replicates)


def texts(*rows):
    gathered = contents.gather(run_of(*rows))
    found = [*gathered.findings, *(finding for _, finding in gathered.other_findings)]
    return "\n".join(f"{finding.text} {finding.code}".strip() for finding in found)


def measured(mode, seconds, device="cpu"):
    return row(f"training/cnn/{mode}/{device}/4", seconds, 100)


def results(*rows):
    return summarise(run_of(*rows))


def kernel_rows(side, cpu, host, gpu):
    timings = {"tuned/cpu": cpu, "host/gpu": host, "tuned/gpu": gpu}
    return [
        row(f"kernel/smooth/{name}/{side}x{side}", t, side, dtype="float32")
        for name, t in timings.items()
    ]


@pytest.mark.parametrize(
    "sizes, expected",
    [
        ([(8, 2, 1, 1), (16, 1, 2, 1), (32, 9, 5, 1), (64, 30, 9, 1)], "from 32x32 pixels on"),
        # After 4 passes the GPU has taken 43 and the CPU 40; after 5, 44 and 50.
        ([(8, 2, 1, 1), (64, 10, 40, 1)], "At 64x64 pixels it wins from 5 passes"),
        ([(64, 10, 40, 12)], "never smooths faster"),
    ],
)
def test_when_the_gpu_wins(sizes, expected):
    assert expected in texts(*(r for size in sizes for r in kernel_rows(*size)))


def test_no_verdict_on_the_gpu_rests_on_noise():
    assert texts(*kernel_rows(64, 10, 40, [5, 20, 9])) == ""


def test_the_ladder_credits_each_step_with_its_own_gain():
    timings = {
        "baseline": 80,
        "resident": 8,
        "coalesced": 2,
        "shared": [1, 4, 2],
        "tuned": 1,
    }
    rows = [row(f"kernel/smooth/{name}/gpu/9x9", seconds) for name, seconds in timings.items()]
    text = texts(*rows)
    assert "on the GPU, 10.0× (10.0 to 10.0); coalescing, 4.00×" in text
    assert "tiles, no clear change" in text
    assert "each step" not in texts(*rows[1:])
    assert page.render(contents.gather(run_of(*rows))).count("resident, GPU") > 1


def test_the_gap_of_map_is_split_by_cause():
    rows = [
        row("pipeline/spectrum/baseline/cpu/1000", 30, 1000, {"retraces": [0]}, code="slow"),
        row("pipeline/spectrum/tuned/cpu/1000", 6, 1000, code="<fast>"),
        row("pipeline/spectrum/tuned/cpu/100", 1, 100, code="small"),
        row("pipeline/spectrum/batched/cpu/1000", 5, 1000),
        row("pipeline/spectrum/batched/gpu/1000", 1, 1000),
    ]
    assert "takes 30.0× (" in texts(*rows) and "25.0 s a pass; placement, 4.00 s" in texts(*rows)
    assert "GPU" not in texts(*rows[:-1])
    assert "<pre>&lt;fast&gt;</pre>" in page.render(contents.gather(run_of(*rows)))


@pytest.mark.parametrize(
    "gpu_step, expected",
    [
        (0.5, "Compute, not input, limits training"),
        (0.05, "Input limits"),
        ([0.05, 0.2, 0.1], "too close"),
    ],
)
def test_the_fastest_step_decides_what_limits_training(gpu_step, expected):
    text = texts(
        row("pipeline/records/training/cpu/1280", 1, 1280, {"disk_share": [0.9]}),
        row("pipeline/step/cnn/cpu/128", 5, 128),
        row("pipeline/step/mlp/gpu/128", gpu_step, 128),
    )
    assert expected in text and "MLP's step on the GPU" in text
    assert "page cache was not warm" in text


def test_findings_name_the_faster_side_and_leave_out_noise():
    def sentences(*measurements):
        return texts(*measurements).splitlines()

    assert sentences(measured("graph", [2, 4, 6]), measured("eager", [1, 2, 3])) == [
        "On the CPU, eager mode trains the CNN 2.00× as fast as graph mode (2.00 to 2.00). "
        "model.compile(..., run_eagerly=True)"
    ]
    assert sentences(measured("graph", [1, 2, 1]), measured("eager", [2, 1, 2])) == []
    assert sentences(measured("graph", [1]), measured("eager", [9])) == []
    assert sentences(measured("graph", [8, 8]), measured("graph", [1, 1], "gpu")) == [
        "The GPU trains the CNN 8.00× as fast as the CPU (8.00 to 8.00)."
    ]


def test_compiling_is_repaid_when_the_saved_time_equals_its_cost():
    graph, eager = measured("graph", [1, 1]), measured("eager", [3, 3])
    for measurement, first in ((graph, 5.25), (eager, 0.75)):
        for replicate in measurement.replicates:
            replicate.timings["first"], replicate.values["steps"] = [first], [4]
    summaries = results(graph, eager)
    assert payoff.compile_seconds(summaries[0]) == pytest.approx(5)
    assert payoff.payoff_steps(summaries[0]) == pytest.approx(10, abs=1)
    assert payoff.payoff_steps(summaries[1]) is None


@pytest.mark.parametrize("later_epochs", ["steady", "epoch"])
def test_time_to_accuracy_ends_with_the_first_epoch_that_reaches_it(later_epochs):
    graph = measured("graph", [9, 9, 9])
    graph.replicates[0].timings |= {"first_epoch": [5], later_epochs: [2, 2, 100]}
    graph.replicates[0].values["accuracy"] = [0.5, float(np.float32(0.9)), 0.8, 0.95]
    (result,) = results(graph)
    assert [payoff.seconds_to_accuracy(result, a) for a in (0.5, 0.9, 0.99)] == [5, 7, None]


def test_a_study_that_brings_no_findings_gets_them_from_its_references():
    run = run_of(row("toy/sum/baseline/cpu/9", 6), row("toy/sum/quick/cpu/9", 2))
    assert [finding.text for finding in contents.gather(run).findings] == [
        "sum, size 9 on the CPU: quick is 3.00× as fast as baseline (3.00 to 3.00)."
    ]


def test_reading_is_reported_apart_from_the_cache():
    baseline, tuned = (
        row(f"pipeline/records/{v}/cpu/9", t) for v, t in (("baseline", 31), ("tuned", 1))
    )
    for replicate in tuned.replicates:
        replicate.timings["first"] = [2]
    text = texts(baseline, tuned)
    assert "first pass, which reads and parses, tuned is 4.50× (" in text
    assert "from its cache, at 31.0× (" in text


def test_split_is_quoted_as_the_command_that_a_user_would_run():
    timings = {"baseline": 1.05, "tuned": 0.05, "command": 0.55}
    rows = [row(f"records/split/{name}/cpu/100MB", t, 100) for name, t in timings.items()]
    text = texts(*rows)
    assert "the command is 1.91× (" in text and "up to 21.0× (" in text
    assert "Reshard with tfdyno split from about 50.0 MB on" in text
    assert "without the command's start-up: tuned is 21.0×" in texts(*rows[:2])
    assert "Reshard with" not in texts(*rows[:2])


def test_gpu_kernels_are_held_against_those_that_transfer_as_much():
    timings = {"baseline": 80, "host": 40, "resident": 6, "tuned": 2, "copy": 1}
    rows = [row(f"kernel/smooth/{name}/gpu/9x9", t) for name, t in timings.items()]
    for measurement in rows[:-1]:  # as the first release stored them
        measurement.case = replace(measurement.case, ceiling=rows[-1].case.key)
    text = texts(*rows)
    assert "with the data there: tuned is 3.00× as fast as resident" in text
    assert "transfers included: host is 2.00× as fast as baseline (2.00 to 2.00)." in text
    shares = [result.of_limit for result in contents.gather(run_of(*rows)).results]
    assert shares == [None, None, pytest.approx(1 / 6), pytest.approx(0.5), None]


def test_headlines_survive_first_axes_that_eager_mode_and_the_cpu_lack():
    steps, mixed = "steps_per_execution=8", "precision=mixed_float16"
    text = texts(
        row("training/cnn/eager/cpu/4", 40),
        row(f"training/cnn/graph/cpu/4/{steps}", 10),
        row(f"training/cnn/eager/gpu/4/{mixed}", 3),
        row(f"training/cnn/graph/gpu/4/{steps},{mixed}", 1),
    )
    assert re.search(rf"10.0× as fast as the CPU \(.*\), counting {mixed}\.", text)
    for speed in ("4.00", "3.00"):
        assert f"{speed}× as fast as eager mode ({speed} to {speed}), counting {steps}." in text


def metered(key, **readings):
    values = {f"gpu_{name}": [share] for name, share in readings.items()}
    return row(f"training/{key}/gpu/4", 1, 100, values)


def test_a_gpu_that_waits_for_the_host_is_named_beside_the_case_that_loads_it():
    text = texts(
        metered("cnn/eager", utilisation=0.1),
        metered("cnn/graph", utilisation=0.35),
        metered("resnet/graph", utilisation=0.97),
    )
    assert "bound by the host" in text and "the CNN (eager 10%; graph 35%)." in text
    assert "Judge the GPU by the ResNet in graph mode" in text
    assert "bound by the host" not in texts(metered("resnet/graph", utilisation=0.97))


def test_the_power_cap_is_no_cooling_fault():
    capped = texts(metered("cnn/graph", throttled=0, power_capped=1))
    assert "normal under a full load" in capped and "cooling" not in capped
    assert "Check its cooling" in texts(metered("cnn/graph", throttled=0.5, power_capped=1))


def test_a_short_kernel_is_bound_by_the_host_and_its_launch_counts_in_each_pass():
    rows = kernel_rows(64, cpu=10, host=40, gpu=1)
    for replicate in rows[-1].replicates:
        replicate.timings["call"] = [6]
    text = texts(*rows)
    assert "is bound by the host: a call takes 6" in text and "wins from 9 passes" in text
