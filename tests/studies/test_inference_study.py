import time
from dataclasses import replace

import pytest

from runs_support import row, run_of
from tfdyno.measure.timing import run_alone
from tfdyno.report import contents
from tfdyno.studies import inference
from tfdyno.studies.study import Context
from tfdyno.util.errors import Skipped, TfdynoError

SETTINGS = inference.InferenceSettings(["mlp"], batch_size=4, calls=3, seconds=1e-4)
CASES = {(c.variant, c.size): c for c in inference.STUDY.cases(SETTINGS, Context())}


@pytest.fixture
def runner(tf):
    from tfdyno.studies.inference import runner

    return runner


@pytest.mark.parametrize("case", CASES.values(), ids=lambda case: case.key)
def test_each_way_passes_its_checks_and_counts_one_forward_pass(runner, small_records, case):
    replicate, size = run_alone(runner.measure(case, small_records)), int(case.size)
    assert (replicate.work, replicate.ran_on) == (size, "cpu")
    assert replicate.values["step_flops"] == [size * 2 * (64 * 128 + 128 * 3)]
    assert (len(replicate.timings.get("latency", ())) >= 3) == (size == 1)


@pytest.mark.parametrize(
    "variant, code, error, message",
    [
        ("xla", inference.CODE["graph"], Skipped, "runs in graph mode"),
        ("graph", inference.CODE["call"], Skipped, "runs in eager mode"),
        ("call", "infer = lambda x: -model(x).numpy()", TfdynoError, "scores differ"),
    ],
)
def test_another_mode_or_answer_gets_no_figure(
    runner, small_records, variant, code, error, message
):
    case = CASES[variant, "1"]
    with pytest.raises(error, match=message):
        run_alone(
            runner.measure(replace(case, settings=case.settings | {"code": code}), small_records)
        )


@pytest.mark.parametrize("size, counts", [("1", True), ("4", False)])
def test_what_follows_the_last_batch_counts_only_in_a_latency(
    runner, small_records, monkeypatch, size, counts
):
    import keras

    clock, idled = time.perf_counter, []
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(idled))
    monkeypatch.setattr(keras.callbacks.CallbackList, "on_predict_end", lambda _: idled.append(1e6))
    replicate = run_alone(runner.measure(CASES["predict", size], small_records))
    assert (replicate.seconds > 1e4) == counts


def timed(variant, seconds, calls=()):
    measurement = row(f"inference/cnn/{variant}/cpu/1", seconds, code=f"by {variant}")
    for replicate, own in zip(measurement.replicates, calls, strict=False):
        replicate.timings["latency"] = own
    return measurement


def test_percentiles_are_of_all_rounds_calls_and_need_a_hundred():
    rows = timed("graph", 1, [[*range(1, 61)], [*range(61, 102)]]), timed("predict", 9, [[9] * 99])
    graph, predict = (result.metrics for result in contents.gather(run_of(*rows)).results)
    assert (graph["median_seconds"], graph["p99_seconds"]) == (51, 100)
    assert (predict["median_seconds"], predict["p99_seconds"]) == (9, None)


@pytest.mark.parametrize("xla, advised", [(0.95, "by graph"), (0.5, "by xla")])
def test_the_plainest_way_is_advised_that_nothing_clearly_beats(xla, advised):
    times = {"predict": 50, "call": 5, "graph": 1, "xla": xla}
    gathered = contents.gather(run_of(*(timed(*entry) for entry in times.items())))
    assert [finding.code for finding in gathered.findings] == [advised]


def test_a_gain_in_batches_is_advised_too():
    times = {"predict": 9, "graph": 1}
    rows = (row(f"inference/cnn/{way}/cpu/64", time, code=way) for way, time in times.items())
    assert [finding.code for finding in contents.gather(run_of(*rows)).findings] == ["graph"]


def test_a_model_that_does_not_build_fails_for_one_reason(runner, small_records, tmp_path):
    code = (
        "import keras\nbuild = lambda: keras.Sequential([keras.Input([9]), keras.layers.Dense(2)])"
    )
    (tmp_path / "mine.py").write_text(code)
    own, reasons = {"model": f"{tmp_path}/mine.py:build", "digest": ""}, set()
    for case in CASES.values():
        with pytest.raises(TfdynoError, match="must take a batch of images") as raised:
            run_alone(runner.measure(replace(case, settings=case.settings | own), small_records))
        reasons.add(str(raised.value))
    assert len(reasons) == 1
