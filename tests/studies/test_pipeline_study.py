import os
from dataclasses import replace

import numpy as np
import pytest

from records_support import make, payloads
from support import random_array
from tfdyno.datasets import stages
from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.measure.timing import run_alone
from tfdyno.studies import pipeline
from tfdyno.studies.study import Context
from tfdyno.util.errors import BadRequest, Skipped, TfdynoError

ACCELERATOR = "/CPU:1"
SETTINGS = pipeline.PipelineSettings([3], 150, [3], ["mlp"], True, 1e-4, input_shape=[4, 6])


def cases(workload=None, device="cpu", **changes):
    settings = replace(SETTINGS, **changes)
    context = Context(device, digests=pipeline.STUDY.digests(settings))
    listed = pipeline.STUDY.cases(settings, context)
    return {
        f"{case.variant} {case.params}".strip() if workload else case.key: case
        for case in listed
        if workload in (None, case.workload)
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "records"
    split = Split(random_array((33, 5, 7, 1), np.uint8), np.arange(33))
    stages.write_records(LabelledImages("toy", "idx", {"train": split, "test": split}), folder)
    return folder


@pytest.fixture
def runner(tf):
    from tfdyno.studies.pipeline import runner

    return runner


@pytest.fixture
def own_function(runner, tmp_path):
    """Measures a variant of a function with this body."""

    def measure(body, variant, device="cpu", **changes):
        source = f"import tensorflow as tf\n\ndef f(x, y=None):\n    {body}\n"
        (tmp_path / "own.py").write_text(source)
        case = cases("function", device, function=f"{tmp_path}/own.py:f", **changes)[variant]
        return run_alone(runner.mapping.measure(case, ACCELERATOR if device == "gpu" else "/CPU:0"))

    return measure


@pytest.mark.parametrize("key", cases())
def test_each_variant_passes_its_check(runner, data, key):
    replicate = run_alone(runner.measure(cases()[key], data))
    assert replicate.ran_on == "cpu" and replicate.timings["steady"]
    if "spectrum" in key:
        assert replicate.values == {"traces": [1], "retraces": [0]}


@pytest.mark.parametrize("variant", cases("spectrum", "gpu"))
def test_the_gpu_variants_are_seen_on_their_device(runner, variant):
    assert (
        run_alone(runner.mapping.measure(cases("spectrum", "gpu")[variant], ACCELERATOR)).ran_on
        == "cpu:1"
    )


def test_the_step_is_seen_on_its_device(runner, data):
    assert (
        run_alone(runner.step.measure(cases("step", "gpu")["mlp"], data, ACCELERATOR)).ran_on
        == "cpu:1"
    )


def test_a_map_that_stays_on_the_cpu_fails_a_gpu_case(own_function):
    with pytest.raises(TfdynoError, match=r"cpu:1 was requested, but its operations ran on cpu$"):
        own_function("with tf.device('/CPU:0'): return x * 2", "pinned", "gpu")


@pytest.mark.parametrize(
    "body",
    [
        "return {'a': x * 2, 'b': tf.argmax(x, -1), 'c': tf.as_string(x)}",
        "return x * 2 if tf.reduce_min(x) >= 0 else -x",  # needs AutoGraph
    ],
)
def test_a_users_function_runs_in_every_variant(own_function, body):
    for variant in ("baseline", "parallel ordered=no", "direct", "batched", "tuned"):
        assert own_function(body, variant).work == 3


@pytest.mark.parametrize(
    "body, reason",
    [
        ("return x / tf.reduce_max(x)", "batching changes"),
        ("return tf.reverse(x, [0])", "batching changes"),
        ("return tf.reshape(x, [-1])", "batching changes"),
        ("return tf.reshape(x, [24])", "does not accept a batch"),
        ("return x + tf.random.uniform([])", "share one draw"),
        ("return x + tf.random.uniform([4, 6])", "share one draw"),
        ("return x + tf.random.normal(tf.shape(x)) + tf.random.uniform([])", "share one draw"),
        (
            "return x / tf.reduce_max(x) + tf.random.normal(tf.shape(x), 0, 0.01)",
            "batching changes",
        ),
    ],
)
def test_batching_is_not_credited_where_it_changes_the_result(own_function, body, reason):
    assert own_function(body, "baseline").ran_on == "cpu"
    for variant in ("batched", "tuned"):
        with pytest.raises(Skipped, match=reason):
            own_function(body, variant)


@pytest.mark.parametrize(
    "kind, body",
    [
        ("uint8", "return tf.bitwise.invert(x)"),
        ("uint8", "return tf.cast(x, tf.float32) + tf.random.normal(tf.shape(x))"),
        ("pairs", "return tf.image.random_flip_left_right(x), tf.one_hot(y, 10)"),
        ("pairs", "return x * 0.5, y"),  # only for scaled images
        (
            "files",
            "return tf.io.parse_example(x, {'point': tf.io.FixedLenFeature([2], 'float32')})",
        ),
    ],
)
def test_a_function_of_other_input_is_batched_too(tf, own_function, tmp_path, kind, body):
    files = str(make(tmp_path / "a", list(ragged_examples(tf))))
    for variant in ("baseline", "direct", "batched", "tuned"):
        changes = {"input": kind, "input_shape": None, "files": files, "rows": [24]}
        assert own_function(body, variant, **changes).work == 24


def test_records_as_input_need_files(tmp_path):
    (tmp_path / "own.py").touch()
    with pytest.raises(BadRequest, match=r"set pipeline\.files"):
        cases(function=f"{tmp_path}/own.py:f", input="files")


@pytest.mark.parametrize(
    "body, message",
    [
        ("return 1 / 0", "own.py:f raised ZeroDivisionError"),
        ("return x.numpy()", "own.py:f raised AttributeError: .*numpy"),
        ("import absent_module", "raised ModuleNotFoundError"),
        ("raise SystemExit(3)", "raised SystemExit"),
        ("return (", "raised SyntaxError"),
        ("return x + float(tf.executing_eagerly())", "differs from the reference"),
    ],
)
def test_a_fault_in_a_users_function_is_named(own_function, body, message):
    with pytest.raises(TfdynoError, match=message):
        own_function(body, "baseline")


def test_editing_a_users_function_changes_only_its_cases(tmp_path):
    def listed(text):
        (tmp_path / "own.py").write_text(text)
        return cases(function=f"{tmp_path}/own.py:f")

    before, after = listed("a"), listed("b")
    assert {case.workload for key, case in after.items() if case != before[key]} == {"function"}


def test_a_users_files_are_known_by_their_content(tmp_path):
    path = make(tmp_path / "a", [b"one", b"two"])
    before = cases("files", files=str(tmp_path))
    os.utime(path, (0, 0))
    (tmp_path / "README.md").write_text("about them")
    assert cases("files", files=str(tmp_path)) == before
    os.utime(make(path, [b"one", b"tw0"]), (0, 0))
    assert cases("files", files=str(tmp_path)) != before


def ragged_examples(tf):
    for number in range(9):
        example = tf.train.Example()
        example.features.feature["tokens"].int64_list.value.extend(range(number))
        example.features.feature["point"].float_list.value.extend([number / 3, 1])
        if number % 2:
            example.features.feature["name"].bytes_list.value.append(b"a\0")
        yield example.SerializeToString()


def sequence_examples(tf):
    for number in range(11):
        example = tf.train.SequenceExample()
        example.context.feature["frames"].int64_list.value.append(number)
        for step in range(number):
            example.feature_lists.feature_list["frames"].feature.add().float_list.value.append(step)
        yield example.SerializeToString()


@pytest.mark.parametrize("maker", [ragged_examples, sequence_examples, None])
def test_a_users_files_run_in_every_variant(tf, runner, data, tmp_path, maker):
    written = list(maker(tf)) if maker else payloads(9, 1) + payloads(1, 2)
    make(tmp_path / "a.gz", written, "gzip")
    for case in cases("files", files=f"{tmp_path}/*.gz").values():
        replicate = run_alone(runner.measure(case, data))
        assert (replicate.work, replicate.values["parsed"]) == (len(written), [bool(maker)])


def test_the_steps_of_sequence_examples_are_parsed(tf, tmp_path):
    from tfdyno.studies.pipeline import record_sets

    source = record_sets.users_files(str(make(tmp_path / "a", list(sequence_examples(tf)))), 9)
    columns = source.columns(source.parse(tf.constant(source.payloads[2:4])))
    assert [list(values) for values in columns.values()] == [[2, 3], [0, 1, 0, 1, 2]]


def test_a_pipeline_that_drops_records_fails(runner, data, monkeypatch):
    from tfdyno.training import pipelines

    tuned = pipelines.tuned
    monkeypatch.setattr(pipelines, "tuned", lambda *arguments: tuned(*arguments).take(1))
    with pytest.raises(TfdynoError, match="differ from those in the files"):
        run_alone(runner.measure(cases("records")["training"], data))


@pytest.mark.parametrize("key", ["pipeline/spectrum/tuned/cpu/3", "pipeline/records/tuned/cpu/150"])
def test_the_lines_in_the_report_are_what_is_timed(runner, data, key):
    case = cases()[key]
    case.settings["code"] += ".take(0)"
    with pytest.raises(TfdynoError, match="differ"):
        run_alone(runner.measure(case, data))


def test_training_reads_as_the_tuned_variant_does(tf, tmp_path):
    from tfdyno.studies.pipeline import reading

    files = reading.write_shards(tmp_path, [b"%d" % number for number in range(999)], 10, "none")
    tuned, training = (
        [
            batch.numpy().tolist()
            for batch in reading.build(cases("records")[name], files, tf.identity)
        ]
        for name in ("tuned", "training")
    )
    assert tuned == training
