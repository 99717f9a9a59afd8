import time
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from support import random_array
from tfdyno.datasets import stages
from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.machine.gpu_meter import GpuMeter
from tfdyno.records.layout import Layout
from tfdyno.studies import training
from tfdyno.studies.study import Context
from tfdyno.training import backends
from tfdyno.util.errors import Skipped, TfdynoError

ACCELERATOR = "/CPU:1"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    labels = np.arange(50) % 2
    split = Split(
        random_array((50, 8, 9, 1), np.uint8) * labels.astype("u1")[:, None, None, None], labels
    )
    stages.write_records(LabelledImages("toy", "idx", {"train": split, "test": split}), folder)
    stages.write_shards(folder, folder / "shards", Layout(3), "none", False)
    return folder / "shards"


@pytest.fixture
def fit(tf):
    from tfdyno.studies.training import fit

    return fit


@pytest.fixture
def devices(tf):
    return import_module("tfdyno.training.devices")


@pytest.fixture
def tensorflow_checks(tf):
    return import_module("tfdyno.training.tensorflow_checks")


def cases(device, **changes):
    settings = replace(
        training.TrainingSettings(steps=3, batch_size=[16], seconds=1e-6, tuning=[]), **changes
    )
    return training.STUDY.cases(settings, Context(device, digests=training.STUDY.digests(settings)))


def case(mode, model="mlp", device="cpu", **changes):
    return cases(device, models=[model], modes=[mode], **changes)[0]


def own_model(folder, body):
    (folder / "mine.py").write_text(f"from keras import *\nfrom keras.layers import *\n{body}")
    return f"{folder}/mine.py:build"


def test_each_further_value_of_an_axis_is_tried_by_itself():
    axes = {"batch_size": [128, 32], "steps_per_execution": [1, 8]}
    axes |= {"precision": ["float32", "mixed_float16"], "models": ["mlp", "resnet@gpu"]}
    on_cpu, on_gpu = (cases(device, modes=["eager", "xla"], **axes) for device in ("cpu", "gpu"))
    assert [(c.workload, c.variant, c.size, c.params) for c in on_cpu] == [
        ("mlp", "eager", "384", ""),
        ("mlp", "eager", "384", "batch=32"),
        ("mlp", "xla", "384", ""),
        ("mlp", "xla", "384", "batch=32"),
        ("mlp", "xla", "384", "steps_per_execution=8"),
    ]
    assert "training/resnet/xla/gpu/384/precision=mixed_float16" in {c.key for c in on_gpu}


def test_another_back_end_has_its_own_modes_and_only_the_axes_that_it_takes():
    def keys(backend, **changes):
        changes |= {"models": ["mlp"], "steps_per_execution": [1, 8], "classic": True}
        settings = training.TrainingSettings(backends=["jax", "torch"], **changes)
        listed = training.STUDY.cases(settings, Context(backend=backend))
        return [(c.variant, c.params, c.reference.split("/")[2:3]) for c in listed]

    assert keys("") == []
    assert keys("jax") == [("eager", "backend=jax", []), ("xla", "backend=jax", ["eager"])]
    assert keys("torch", modes=["graph", "xla"]) == [("graph", "backend=torch", [])]


def test_resnet50_takes_no_batch_above_its_own():
    listed = cases("gpu", models=["resnet50"], modes=["graph"], batch_size=[128, 32, 512])
    assert [c.key for c in listed] == [
        f"training/resnet50/graph/gpu/224x224/batch={size}" for size in (64, 32)
    ]


def test_a_gpu_that_is_too_small_for_resnet50_skips_it(tf, fit, data, monkeypatch):
    def exhausted(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    monkeypatch.setattr(fit, "train", exhausted)
    with pytest.raises(Skipped, match=r"^out of memory.*resnet50_batch"):
        fit.measure(case("graph", "resnet50"), data)


@pytest.mark.parametrize("is_synthetic", [False, True])
def test_tensorflow_sees_the_batches_that_the_other_back_ends_do(fit, data, is_synthetic):
    base = import_module("tfdyno.training.backends.base")
    ours, theirs = fit.BACKEND.read(data, "train"), base.Backend.read(fit.BACKEND, data, "train")
    ours, theirs = (replace(side, is_synthetic=is_synthetic) for side in (ours, theirs))
    fed = list(fit.BACKEND.feed(ours, 20, 5).take(8).as_numpy_iterator())
    for (images, labels), expected in zip(fed, theirs.batches(20, 5), strict=False):
        np.testing.assert_allclose(images, expected[0], rtol=1e-6)
        assert labels.tolist() == expected[1].tolist()
    passes = np.concatenate([labels for _, labels in fed])[:150].reshape(3, 50)
    assert is_synthetic or ((passes.sum(axis=1) == 25).all() and (passes[0] != passes[1]).any())


@pytest.mark.parametrize(
    "capability, override, expected",
    [(9.0, "", "tf32"), (9.0, "0", "float32"), (7.5, "", "float32")],
)
def test_float32_counts_as_tf32_where_the_gpu_makes_it_that(
    tf, fit, monkeypatch, capability, override, expected
):
    monkeypatch.setattr(fit.load.gpus, "capability", lambda: capability)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", override)
    tf.config.experimental.enable_tensor_float_32_execution(True)
    model = fit.models.build("mlp", (2, 2, 1), 3)
    for device, name in (("gpu", expected), ("cpu", "float32")):
        _, (note,) = fit.load.arithmetic_of(case("graph", device=device), model, (2, 2, 1))
        assert note.name == name


def test_the_cnn_is_the_classic_one(fit):
    assert fit.models.build("cnn", (28, 28, 1), 10).count_params() == 1_199_882


def test_the_residual_network_gives_a_score_for_each_class(fit):
    model = fit.models.build("resnet", (8, 9, 1), 3)
    assert model(np.zeros((2, 8, 9, 1))).shape == (2, 3) and model.count_params() > 10_000_000


@pytest.mark.workflow
def test_every_mode_trains_alike_on_the_requested_device(fit, data):
    modes = ("eager", "graph", "xla")
    eager, graph, xla = (fit.train(case(mode, "cnn"), data, ACCELERATOR) for mode in modes)
    for replicate in (eager, graph, xla):
        assert replicate.ran_on == "cpu:1"
        assert replicate.values["early_loss"] == pytest.approx(eager.values["early_loss"], abs=1e-3)
        assert replicate.values["loss"] == pytest.approx(eager.values["loss"], abs=1e-3)
    assert graph.values["loss"][1] < graph.values["loss"][0]
    assert graph.values["peak_memory"][0] > 1e8 and "tracing" not in eager.timings
    for phase in ("setup", "first", "first_epoch", "epoch", "timed", "fit", "tracing"):
        assert len(graph.timings[phase]) == 1


@pytest.mark.workflow
def test_slices_time_every_steady_step_and_change_neither_accuracy_nor_fit(fit, data, monkeypatch):
    def a_step_takes_60_ms(self, iterator):
        steps.append(0.06)
        return call(self, iterator)

    plain = fit.measure(case("graph", steps=5), data)
    steps, shares, call = [], [], fit.Stopwatch.timed_call
    monkeypatch.setattr(fit.Stopwatch, "timed_call", a_step_takes_60_ms)
    monkeypatch.setattr(fit.turns, "hand_back", shares.append)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(steps) + 3600 * len(shares))
    longer = fit.measure(case("graph", steps=5, seconds=1), data)

    assert all(longer.values[name] == plain.values[name] for name in ("accuracy", "loss", "steps"))
    assert shares == sorted(shares) and (shares[0], shares.count(1)) == (0, 1) and len(shares) > 6
    timings = longer.timings
    assert timings["steady"] == pytest.approx([0.3] * len(timings["steady"]))
    assert timings["timed"] == pytest.approx([sum(steps[4:])]) and timings["timed"][0] >= 1
    assert [*timings["first_epoch"], *timings["epoch"], *timings["fit"]] == pytest.approx(
        [0.3, 0.3, 0.6]
    )


def test_versus_times_only_the_step_and_still_checks_it(fit, data):
    steady = case("graph")
    steady.settings["only_steady"] = True
    replicate = fit.measure(steady, data)
    assert replicate.timings["steady"] and "accuracy" not in replicate.values
    assert replicate.values["early_loss"] == pytest.approx(
        replicate.values["reference_loss"], 0.005
    )


def test_the_gpus_readings_are_of_steady_steps_alone(tf, fit, data, monkeypatch):
    peaks, meter = [10**10], SimpleNamespace(read=lambda work: {"epochs": [work(0)]})
    monkeypatch.setattr(GpuMeter, "find", lambda: meter)
    monkeypatch.setattr(tf.config.experimental, "reset_memory_stats", lambda _: peaks.append(7))
    monkeypatch.setattr(tf.config.experimental, "get_memory_info", lambda _: {"peak": peaks[-1]})
    values = fit.train(case("graph", device="gpu"), data, ACCELERATOR).values
    assert (values["epochs"], values["peak_gpu_memory"]) == ([1 / 3], [7])


@pytest.mark.workflow
def test_cases_share_the_reference_and_a_large_model_spares_the_cpu(
    fit, data, tmp_path, monkeypatch
):
    def noting(model, mode, *more):
        if not more:
            references.append(model.weights[0].value.device[-5:])
        prepare(model, mode, *more)

    references, prepare = [], fit.models.prepare
    monkeypatch.setenv("TFDYNO_WORKER_CACHE", str(tmp_path))
    monkeypatch.setattr(GpuMeter, "find", lambda: None)
    monkeypatch.setattr(fit.models, "prepare", noting)
    monkeypatch.setattr(fit.agreement, "LARGE_MODEL", 0)
    for mode, batch in (("eager", 20), ("graph", 20), ("eager", 24)):
        fit.train(case(mode, device="gpu", batch_size=[batch]), data, ACCELERATOR)
    assert references == ["CPU:1", "CPU:0", "CPU:1", "CPU:1"]


def test_where_synchronising_does_nothing_a_weight_is_fetched(tf, fit, devices, monkeypatch):
    model, fetched, reshape = fit.models.build("mlp", (2, 2, 1), 3), [], tf.reshape
    monkeypatch.setattr(
        tf, "reshape", lambda x, shape: fetched.append(x.shape) or reshape(x, shape)
    )
    devices.wait_for_training(model)
    assert not fetched
    monkeypatch.setattr(devices, "apple_gpu", lambda: ACCELERATOR)
    devices.wait_for_training(model)
    devices.wait_for([{"words": tf.ragged.constant([[1], [2, 3]])}])
    devices.wait_for()
    assert fetched[0] == (4, 128) and len(fetched) >= 3


def test_graph_mode_is_held_against_eager_whatever_its_first_axes():
    axes = {"steps_per_execution": [8, 1], "precision": ["mixed_float16"]}
    listed = cases("gpu", models=["mlp"], modes=["eager", "graph", "xla"], **axes)
    eager = "training/mlp/eager/gpu/48/batch=16,precision=mixed_float16"
    assert [c.reference for c in listed] == ["", eager, eager, listed[1].key, listed[2].key]
    assert len(set(map(training.STUDY.group_of, listed))) == 1


@pytest.mark.workflow
def test_an_epoch_is_whole_executions(fit, data):
    replicate = fit.measure(case("graph", steps_per_execution=[2]), data)
    assert (replicate.values["steps"], replicate.work) == ([4], 64)


@pytest.mark.workflow
@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_stays_close_to_float32(fit, data, monkeypatch, precision):
    monkeypatch.setattr(GpuMeter, "find", lambda: None)
    values = fit.train(case("graph", device="gpu", precision=[precision]), data, ACCELERATOR).values
    assert 0 < abs(values["early_loss"][0] / values["reference_loss"][0] - 1) < 0.05


def test_a_gpu_may_drift_further_over_a_long_execution(fit):
    given = [("cpu", 16), ("gpu", 2), ("gpu", 16), ("mixed", 1000)]
    assert [fit.agreement.tolerance_for(kind, False, n) for kind, n in given] == [
        0.005,
        0.02,
        0.04,
        0.15,
    ]


def test_a_fast_but_wrong_mode_fails(tf, fit, data, monkeypatch):
    call = fit.models.keras.layers.Dense.call

    def wrong_when_traced(layer, inputs):
        return call(layer, inputs) * (1 if tf.executing_eagerly() else 3)

    monkeypatch.setattr(fit.models.keras.layers.Dense, "call", wrong_when_traced)
    with pytest.raises(TfdynoError, match=r"its early loss is .* within 0\.5%"):
        fit.measure(case("graph"), data)


@pytest.mark.parametrize(
    "body",
    [
        "build = lambda shape, n: Sequential([Input(shape), Flatten(), Dense(n)])",
        "build = lambda: Sequential([Flatten(), Dropout(0.1), Dense(2, activation='softmax')])",
    ],
)
@pytest.mark.workflow
def test_the_users_own_model(fit, data, tmp_path, body):
    own = case("graph", own_model(tmp_path, body))
    assert own.workload == "mine.py:build"
    assert 0 < fit.measure(own, data).values["loss"][-1] < 2


@pytest.mark.parametrize(
    "body, message",
    [
        ("build = lambda: 1 / 0", "mine.py:build raised ZeroDivisionError"),
        ("build = lambda: 7", "returns int, not a Keras model"),
        ("build = lambda: Sequential([Flatten(), Dense(5)])", "with 2 scores an image"),
        ("build = lambda s: Model(x := Input(s), {'a': x, 'b': -x})", "gives a dict. For a model"),
        ("build = lambda: Sequential([Input([9]), Dense(2)])", "must take a batch of images"),
        ("other = 1", "has no function build"),
    ],
)
def test_a_faulty_model_is_the_users_to_fix(fit, data, tmp_path, body, message):
    with pytest.raises(TfdynoError, match=message):
        fit.measure(case("eager", own_model(tmp_path, body)), data)


OWN_STEP = """
import tensorflow as tf

class Own(Model):
    {decorator}
    def train_step(self, data):
        with tf.GradientTape() as tape:
            scores = self(data[0], training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(data[1], scores))
        gradients = tape.gradient(loss, self.trainable_weights)
        self.optimizer.built or self.optimizer.build(self.trainable_weights)
        apply = lambda: self.optimizer.apply(gradients, self.trainable_weights)
        tf.cond(self.calls.assign_add(1) % {every} == 0, apply, lambda: None)
        return {{"{name}": loss}}

def build(shape, n):
    model = Own(images := Input(shape), Dense(n)(Flatten()(images)))
    model.calls = tf.Variable(0, trainable=False)
    return model
"""


def own_step(tmp_path, decorator="", every=1, name="loss"):
    body = OWN_STEP.format(decorator=decorator, every=every, name=name)
    return own_model(tmp_path, f"from keras import Model\n{body}")


@pytest.mark.workflow
@pytest.mark.parametrize("mode, every, name", [("eager", 3, "loss"), ("graph", 3, "cost")])
def test_a_step_may_seldom_update_and_report_only_its_loss(fit, data, tmp_path, mode, every, name):
    values = fit.measure(case(mode, own_step(tmp_path, "", every, name)), data).values
    assert values["early_loss"] == pytest.approx(values["reference_loss"], rel=1e-4)
    assert 0 < values["loss"][-1] < 2 and 0 <= values["accuracy"][-1] <= 1


def test_a_step_that_is_always_a_graph_has_no_eager_row(fit, data, tmp_path):
    source = own_step(tmp_path, "@tf.function")
    with pytest.raises(Skipped, match="is a graph whatever run_eagerly says"):
        fit.measure(case("eager", source), data)
    assert fit.measure(case("graph", source), data).ran_on == "cpu"


def test_an_error_names_its_cause_and_the_users_line(fit, data, tmp_path):
    body = """from keras import Model
class Wrong(Model):
    def call(self, images):
        return images[:, 0, :2, 0] + images[:, 0, :3, 0]
build = lambda: Wrong()"""
    with pytest.raises(TfdynoError, match=r"2.* 3|2\].*3\]") as caught:
        fit.measure(case("graph", own_model(tmp_path, body)), data)
    assert "`return images[:, 0, :2, 0] + images[:, 0, :3, 0]`" in str(caught.value)


def test_the_classic_experiment_needs_all_of_mnist(fit, data):
    classic = cases("cpu", models=[], modes=[], classic=True)[0]
    assert (classic.settings["epochs"], classic.settings["batch_size"]) == (12, 128)
    with pytest.raises(Skipped, match="needs all of MNIST"):
        fit.measure(classic, data)


def test_a_whole_epoch_covers_the_split(fit, data):
    replicate = fit.measure(case("graph", steps="all"), data)
    assert (replicate.work, replicate.ran_on) == (64, "cpu")


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_arithmetic_that_strays_to_another_device_fails(tf, fit, data, monkeypatch, mode):
    call = fit.models.keras.layers.Dense.call

    def call_on_host(layer, inputs):
        with tf.device("/CPU:0"):
            return call(layer, inputs)

    monkeypatch.setattr(fit.models.keras.layers.Dense, "call", call_on_host)
    with pytest.raises(TfdynoError, match="cpu:1 was requested, but training ran on cpu and"):
        fit.train(case(mode), data, ACCELERATOR)


def test_graph_mode_that_runs_eagerly_fails(tf, fit, data):
    tf.config.run_functions_eagerly(True)
    try:
        with pytest.raises(TfdynoError, match=r"(\d+) ran, \1 of them eagerly"):
            fit.measure(case("graph"), data)
    finally:
        tf.config.run_functions_eagerly(False)


def test_a_diverging_loss_fails(fit, data, monkeypatch):
    monkeypatch.setattr(fit.models, "LEARNING_RATE", 1e38)
    with pytest.raises(TfdynoError, match="not finite"):
        fit.measure(case("eager"), data)


@pytest.mark.parametrize("mode", ["graph", "xla"])
def test_scores_that_are_wrong_only_in_the_cases_mode_fail(tf, tensorflow_checks, mode):
    def model(images):  # a softmax would not see the shift
        return images + (0 if tf.executing_eagerly() else 1)

    with tf.device(ACCELERATOR):
        tensorflow_checks.check_against_cpu(model, tf.eye(2), "eager")
        with pytest.raises(TfdynoError, match=f"in {mode} mode, the device's scores differ"):
            tensorflow_checks.check_against_cpu(model, tf.eye(2), mode)


def test_a_device_that_predicts_differently_from_the_cpu_fails(tf, tensorflow_checks):
    def model(images):
        result = tf.identity(images)
        return -result if result.device.endswith("CPU:1") else result

    with tf.device(ACCELERATOR), pytest.raises(TfdynoError, match="differ from the CPU's"):
        tensorflow_checks.check_against_cpu(model, tf.eye(2), "eager")


def test_arm_without_cuda_skips_its_gpu_rows(tf, fit, devices, data, monkeypatch):
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: False)
    monkeypatch.setattr(devices.platform, "machine", lambda: "aarch64")
    with pytest.raises(Skipped, match="Linux on Arm has no CUDA"):
        fit.measure(replace(case("graph"), device="gpu"), data)


def test_a_gpu_case_never_falls_back_to_the_cpu(fit, data):
    with pytest.raises(TfdynoError, match="TensorFlow cannot use it"):
        fit.measure(replace(case("graph"), device="gpu"), data)


def test_a_back_end_that_is_not_installed_is_skipped(monkeypatch):
    monkeypatch.setattr(backends, "find_spec", lambda name: name == "keras")
    with pytest.raises(Skipped, match="jax is not installed"):
        backends.choose("jax")
