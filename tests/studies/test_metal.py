"""Apple's GPU, with real TensorFlow and a plugin of our own in place of tensorflow-metal."""

import json
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from runs_support import row, run_of
from support import plant, python
from tfdyno.measure.cases import LABEL, Note, Replicate
from tfdyno.report import contents, page, summary, tables

HERE = Path(__file__).parent
MODELS = b"""
import keras, tensorflow as tf

def model():
    layers = [keras.Input((3,)), keras.layers.Dense(8), keras.layers.Lambda(tf.identity)]
    layers += [keras.layers.ReLU(), keras.layers.Dense(1)]
    net = keras.Sequential(layers)
    net.compile("sgd", "mse")
    return net

def convolutions(input_shape, classes):
    layers = [keras.layers.Conv2D(2, 3, activation="relu"), keras.layers.Flatten()]
    return keras.Sequential([keras.Input(input_shape), *layers, keras.layers.Dense(classes)])
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant(tmp_path / "own.py", MODELS)
    headers = Path(find_spec("tensorflow").origin).with_name("include")
    options = ["-shared", "-fPIC", "-include", "stdbool.h", f"-I{headers}", "-o", "plugin.so"]
    subprocess.run(["gcc", *options, HERE / "faulty_plugin.c"], check=True)
    return lambda *arguments: python(HERE / "faulty_plugin.py", tmp_path / "plugin.so", *arguments)


@pytest.mark.workflow
def test_the_plugin_does_spoil_training(train):
    assert "They must agree" in train("mlp", "graph", "").stderr


@pytest.mark.workflow
@pytest.mark.parametrize(
    "model, mode, is_labelled",
    [
        ("mlp", "graph", True),
        ("own.py", "", True),
        ("mlp", "eager", False),
        ("own.py:convolutions", "graph", False),
    ],
)
def test_fusion_is_turned_off_only_where_it_would_be_wrong(train, model, mode, is_labelled):
    answer = train(model, mode, "on a Mac")
    assert answer.returncode == 0, answer.stderr
    notes = Replicate.from_json(json.loads(answer.stdout)).notes
    assert [note.name for note in notes if note.kind == LABEL] == ["fusion off"] * is_labelled


def test_a_label_stands_wherever_its_row_does(tmp_path):
    run = run_of(row("training/mlp/eager/gpu/4", 2), row("training/mlp/graph/gpu/4", 1))
    for replicate in run.measurements[1].replicates:
        replicate.notes = [Note(LABEL, "The plugin is wrong.", "fusion off")]
    gathered = contents.gather(run)
    assert gathered.findings[0].text == "The plugin is wrong."
    assert list(tables.of_run(run).reason) == ["", "fusion off: The plugin is wrong."]
    assert "<td>graph (fusion off), GPU</td>" in page.render(gathered)
    lines = summary.for_terminal(gathered, tmp_path)
    assert "graph/gpu/4 (fusion off)" in lines and "training the MLP (fusion off): " in lines


@pytest.mark.workflow
def test_explain_hides_a_gpu_that_ignores_cudas_variable(tmp_path):
    script = b"import tensorflow as tf\nassert not tf.config.list_physical_devices('GPU')\n"
    script += b"tf.config.threading.set_intra_op_parallelism_threads(1)\n"
    code = """
import sys, tensorflow as tf
from tensorflow.python.eager import context
from tfdyno.studies.study import Context
from tfdyno.studies import job
from tfdyno.explain import whole

tf.config.list_physical_devices()
for devices in (context.context()._physical_devices, context.context()._visible_device_list):
    devices.append(tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU"))
settings = job.JobSettings([sys.argv[1]])
whole.run(job.STUDY.cases(settings, Context(digests=job.STUDY.digests(settings)))[0])
print([device.device_type for device in tf.config.get_visible_devices()])
"""
    answer = python("-c", code, plant(tmp_path / "own.py", script + MODELS))
    assert answer.stdout == "['CPU']\n", answer.stderr
