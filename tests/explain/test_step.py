import pytest

from tfdyno.training import own_code
from tfdyno.util.errors import Skipped, TfdynoError

EAGER = """
    def dataset():
        return D.from_tensor_slices((np.ones((10, 3), "f4"), np.ones(10, "f4"))).batch(2)

    class Net(keras.Sequential):
        def call(self, x):
            return super().call(x) * ({in_a_graph} if not tf.executing_eagerly() else 1)

    def model():
        net = Net([keras.Input((3,)), keras.layers.Dense(1)])
        net.compile("sgd", "mse", run_eagerly=True)
        return net
"""


def step_of(bench):
    from tfdyno.explain.step.fixes import Step

    return Step(bench.script, bench.trainer(), "cpu", 0.001, bench.shapes)


def test_many_steps_an_execution_are_counted_to_the_end_of_an_epoch(bench_of):
    from tfdyno.explain.step import fixes
    from tfdyno.probe import splices

    bench = bench_of(EAGER.format(in_a_graph=1))
    fix = fixes.steps_per_execution(step := step_of(bench))
    assert splices.as_diff(fix.splices).split("\n") == [
        "@@ job.py line 14",
        '-    net.compile("sgd", "mse", run_eagerly=True)',
        '+    net.compile("sgd", "mse", run_eagerly=False, steps_per_execution=32)',
    ]
    fixes.require_same_loss(step, bench.trainer(fix.mode), fix.mode)
    assert bench.whole(fix).time_slice(1e-9).elements == 5
    assert bench.examples_each == 2


def test_mixed_precision_changes_only_its_own_model(bench_of):
    from tfdyno.explain.step import fixes
    from tfdyno.probe import splices

    bench = bench_of(EAGER.format(in_a_graph=1).replace(", run_eagerly=True", ""))
    fix = fixes.mixed_precision(step_of(bench))
    call = 'keras.mixed_precision.set_global_policy("mixed_float16")'
    assert splices.as_diff(fix.splices) == f"@@ job.py line 13\n+    {call}"
    assert bench.trainer(fix.mode).model.compute_dtype == "float16"
    assert bench.script.new_model().compute_dtype == "float32"


def test_a_mode_with_another_loss_is_no_fix(bench_of):
    from tfdyno.explain.step import fixes

    bench = bench_of(EAGER.format(in_a_graph=2))
    mode = fixes.graph(step := step_of(bench)).mode
    with pytest.raises(Skipped, match="the early loss would be"):
        fixes.require_same_loss(step, bench.trainer(mode), mode)


def test_a_saved_model_gets_input_that_suits_its_names_and_losses(bench_of, tmp_path):
    import keras

    words, size = keras.Input((None,), dtype="int32", name="words"), keras.Input((2,), name="size")
    x = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(5, 2)(words)) + size
    heads = {"topic": keras.layers.Dense(3)(x), "score": keras.layers.Dense(1)(x)}
    model = keras.Model({"words": words, "size": size}, heads)
    model.compile("sgd", {"topic": "sparse_categorical_crossentropy", "score": "mse"})
    model.save(tmp_path / "my.keras")
    bench = bench_of("", "my.keras")
    inputs, labels = bench.sample.elements[0]
    shapes = {name: tuple(tensor.shape) for name, tensor in (inputs | labels).items()}
    assert shapes == {"words": (4, 64), "size": (4, 2), "topic": (4,), "score": (4, 1)}
    assert bench.trainer().early_loss > 0


@pytest.mark.parametrize(
    "text, message",
    [
        ("def dataset(): return [1]", "returns list. It must return one tf.data.Dataset"),
        ("def dataset(): return D.range(0)", "is empty"),
        ("def model(): return keras.Sequential()", "must call compile"),
        (
            "def dataset():\n  return D.range(3).map(lambda x: x // 0)",
            "(?i)the map at job.py line 6 raised.*division by zero",
        ),
        ("def dataset():\n  return D.range(3).map(lambda x: y)", "'y' is not.*job.py line 6"),
        ("import absent_package\ndef model(): pass", "absent_package.*--no-conda"),
    ],
)
def test_a_faulty_job_is_the_users_to_fix(bench_of, text, message):
    with pytest.raises(TfdynoError, match=message), own_code.blaming("job.py"):
        bench_of(text)


def test_a_mode_is_judged_by_what_it_adds_to_graph_mode(bench_of):
    from tfdyno.explain.choosing import Chooser, Tryout

    gains = {"graph": 10, "xla": 11}

    class WithKnownGains(Chooser):
        def _tryout(self, name):
            return Tryout(gains.get(name, 0))

    chooser = WithKnownGains(bench_of(EAGER.format(in_a_graph=1)), "cpu")
    assert chooser.best(lambda fix, gain: gain > 1.3).mode.changes == {"run_eagerly": False}
    gains["xla"] = 20
    assert chooser.best(lambda fix, gain: gain > 1.3).mode.jit_compile


def test_the_early_batches_have_the_known_length_that_keras_2_asks_for(bench_of):
    for rows, count in ((2, 2), (10, 4)):
        batches = bench_of(EAGER.format(in_a_graph=1).replace("10", str(rows)))._early_batches
        assert len(batches) == len(list(batches)) == count
