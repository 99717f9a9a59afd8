from dataclasses import replace

import numpy as np
import pytest

from support import random_array
from tfdyno.datasets import stages
from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.errors import TfdynoError
from tfdyno.records.layout import Layout
from tfdyno.studies import training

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


def case(mode, model="mlp", steps=3):
    settings = {"models": [model], "modes": [mode], "seed": 0, "epochs": 2, "steps": steps}
    return training.STUDY.cases(settings | {"batch_size": 16}, "cpu")[0]


def test_the_cnn_is_the_classic_one(fit):
    assert fit.models.build("cnn", (28, 28, 1), 10).count_params() == 1_199_882


def test_both_modes_train_alike_on_the_requested_device(fit, data):
    eager, graph = (fit.train(case(mode, "cnn"), data, ACCELERATOR) for mode in ("eager", "graph"))
    assert eager.ran_on == graph.ran_on == "cpu:1"
    assert eager.values["first_loss"] == pytest.approx(graph.values["first_loss"], abs=1e-5)
    assert eager.values["loss"] == pytest.approx(graph.values["loss"], abs=1e-3)
    assert graph.values["loss"][1] < graph.values["loss"][0]
    assert {phase: len(times) for phase, times in graph.timings.items()} == dict.fromkeys(
        ("setup", "first", "first_epoch", "steady"), 1
    )


def test_a_whole_epoch_covers_the_split(fit, data):
    replicate = fit.measure(case("graph", steps="all"), data)
    assert (replicate.work, replicate.ran_on) == (64, "cpu")


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_arithmetic_that_strays_to_another_device_fails(tf, fit, data, monkeypatch, mode):
    call = fit.keras.layers.Dense.call

    def call_on_host(layer, inputs):
        with tf.device("/CPU:0"):
            return call(layer, inputs)

    monkeypatch.setattr(fit.keras.layers.Dense, "call", call_on_host)
    with pytest.raises(TfdynoError, match="cpu:1 was requested, but training ran on cpu and"):
        fit.train(case(mode), data, ACCELERATOR)


def test_graph_mode_that_runs_eagerly_fails(tf, fit, data):
    tf.config.run_functions_eagerly(True)
    try:
        with pytest.raises(TfdynoError, match="6 of them eagerly"):
            fit.measure(case("graph"), data)
    finally:
        tf.config.run_functions_eagerly(False)


def test_a_diverging_loss_fails(fit, data, monkeypatch):
    monkeypatch.setattr(fit.models, "_LEARNING_RATE", 1e38)
    with pytest.raises(TfdynoError, match="not finite"):
        fit.measure(case("eager"), data)


def test_a_device_that_predicts_differently_from_the_cpu_fails(tf, fit):
    def model(images):
        result = tf.identity(images)
        return -result if result.device.endswith("CPU:1") else result

    with tf.device(ACCELERATOR), pytest.raises(TfdynoError, match="differ from the CPU's"):
        fit.proof.check_against_cpu(model, tf.eye(2))


def test_a_gpu_case_never_falls_back_to_the_cpu(fit, data):
    with pytest.raises(TfdynoError, match="TensorFlow cannot use it"):
        fit.measure(replace(case("graph"), device="gpu"), data)
