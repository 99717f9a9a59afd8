import re
import textwrap

import numpy as np
import pytest

from support import tree
from tfdyno.util.errors import Skipped

RECORDS = "D.from_tensor_slices([''] * 9)"
PARSED = "tf.io.parse_single_example(r, {'a': tf.io.FixedLenFeature([], tf.int64, 7)})['a']"


@pytest.fixture
def profile_of(tf, case_of):
    """Of a `dataset()` with this body, whose maps and readers share all the time."""
    from tfdyno.explain.input.fixes import Profile
    from tfdyno.explain.loading import Script

    def make(body):
        text = f"def dataset():\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}"
        last = Script.load(case_of(text).settings).last
        costly = [float("map" in s.name or "leave" in s.name) for s in last.upstream()]
        return Profile(last, [share / sum(costly) for share in costly], costly, "")

    return make


def fix_for(name, profile):
    from tfdyno.explain.choosing import FOR_INPUT

    return FOR_INPUT[name](profile)


def values(dataset):
    return [np.asarray(element).tolist() for element in dataset.take(12)]


@pytest.mark.parametrize(
    "name, body, changed",
    [
        ("parallel", "return D.range(9).map(tf.square)", "square, num_parallel_calls=tf.data.AUTO"),
        ("parallel", "return D.range(9).map(tf.square, 1)", "square, tf.data.AUTOTUNE)"),
        (
            "parallel",
            "d = D.range(9)\nfor n in (2, 3):\n    d = d.map(lambda x: x * n)  # é\nreturn d",
            "x * n, num_parallel_calls=tf.data.AUTOTUNE)  # é",
        ),
        ("threads", "return (\n  D.range(9)\n  .map(tf.square,)\n)", ".with_options(pool)"),
        ("reads", "return D.range(5).interleave(D.range, 2)", "2, num_parallel_calls="),
        ("prefetch", "return D.range(9).map(tf.square)", "square).prefetch(tf.data.AUTOTUNE)"),
        (
            "batching",
            "d = D.range(9)\nd = d.map(tf.square)\nreturn d.repeat(2).batch(4)",
            "batch(4).map(tf.square)",
        ),
        (
            "batching",
            f"def parse(r):\n  return {PARSED}\nreturn {RECORDS}.map(parse).batch(4)",
            "+      return tf.io.parse_example(",
        ),
        (
            "batching",
            f"return {RECORDS}.map(lambda r: {PARSED}).batch(4)",
            "batch(4).map(lambda r: tf.io.parse_example(",
        ),
        ("cache", "return D.range(9).map(tf.square).repeat(2)", "square).cache().repeat(2)"),
        (
            "cache",
            "return D.range(9).repeat().map(tf.square)",
            "(9).map(tf.square).cache().repeat()",
        ),
        ("cache", "return D.zip(D.range(9).map(tf.square), D.range(9))", "square).cache(), D"),
    ],
)
def test_the_printed_lines_and_the_timed_pipeline_keep_the_elements(
    profile_of, name, body, changed
):
    from tfdyno.probe import splices

    profile = profile_of(body)
    fix, names = fix_for(name, profile), {}
    assert changed in splices.as_diff(fix.splices)
    exec("\n".join(splices.edited(fix.splices[0].file, fix.splices)), names)
    timed = fix.applied_to(profile.last).dataset
    assert values(names["dataset"]()) == values(timed) == values(profile.last.dataset)


def in_python(expression):
    return f"lambda x: tf.numpy_function(lambda n: np.int64({expression}), [x], tf.int64)"


@pytest.mark.parametrize(
    "name, body, reason",
    [
        ("cache", "return D.range(9).shuffle(9).map(tf.square)", "the shuffle at job.py line 6"),
        ("cache", "return D.list_files('*').map(tf.io.read_file)", "the list_files"),
        ("cache", "return D.range(9).map(lambda x: tf.random.normal([]))", "differ in each epoch"),
        (
            "cache",
            f"return D.range(9).map({in_python('n + (random.random() < 1e-9)')})",
            "differ in each epoch",
        ),
        (
            "cache",
            "a = list(range(999))\ndef numbers():\n  yield from a\n  random.shuffle(a)\n"
            "return D.from_generator(numbers, tf.int64).map(tf.square)",
            "the from_generator at job.py line 10",
        ),
        ("cache", "return D.counter().map(tf.square)", "endless"),
        ("cache", "return D.range(10**12).map(tf.square)", "over half of the memory"),
        ("batching", "return D.range(9).map(tf.reduce_max).batch(4)", "other shapes"),
        (
            "batching",
            "return D.range(9).map(lambda x: x - tf.reduce_min(x)).batch(4)",
            "other values",
        ),
        ("batching", "return D.range(9).map(lambda x: tf.reshape(x, [])).batch(4)", "not accept"),
        ("batching", "return D.range(9).map(lambda x: tf.random.normal([])).batch(4)", "is random"),
        (
            "parallel",
            f"c = iter(range(999))\nreturn D.range(9).map({in_python('next(c)')})",
            "keeps state",
        ),
        ("reads", "return D.zip(D.range(5).flat_map(D.range), D.range(9))", "the zip at job.py"),
        ("prefetch", "return D.range(9).map(tf.square).prefetch(1).repeat()", "already"),
    ],
)
def test_a_fix_that_could_change_the_elements_is_not_tried(profile_of, name, body, reason):
    with pytest.raises(Skipped, match=re.escape(reason)):
        fix_for(name, profile_of(body))


def test_a_cache_goes_before_the_first_random_stage(profile_of):
    body = """
        d = D.range(9).map(tf.square)
        return d.map(lambda x: x + tf.random.uniform([], 0, 9, tf.int64))"""
    fix = fix_for("cache", profile_of(body))
    assert fix.text == "Add .cache() after the map at job.py line 6."
    assert "second epoch" in fix.caveats[0]


def test_a_cache_of_the_users_is_not_taken_for_changing_state(bench_of):
    from tfdyno.explain.input import state

    cache = bench_of("def dataset(): return D.range(9).cache()").last
    assert (cache.name, state.read_by(cache, None)) == ("cache", "")


def test_random_layers_may_run_in_parallel_and_get_no_hint_to_cache(profile_of):
    body = """
        flip = keras.layers.RandomFlip()
        return D.from_tensors(tf.ones([2, 2, 1])).shuffle(2).map(lambda image: flip(image))"""
    profile = profile_of(body)
    assert "no fixed order" in fix_for("parallel", profile).caveats[0]
    with pytest.raises(Skipped, match=r"the map at job.py line 7, which may differ in each epoch$"):
        fix_for("cache", profile)


def test_each_stage_is_counted_for_one_element_of_the_last(profile_of):
    from tfdyno.explain.input import costs

    body = """
        odd = D.range(800).filter(lambda x: x % 2 == 1).shuffle(100).map(tf.square, 2)
        fours = D.range(100).map(lambda x: tf.fill([4], x)).unbatch()
        return D.zip(odd, fours).batch(8).take(9)"""
    assert costs.element_counts(profile_of(body).last) == [16, 8, 8, 8, 2, 2, 8, 8, 1, 1]


def test_stages_inside_an_interleave_have_their_own_lines(profile_of):
    from tfdyno.explain.input import costs

    body = """
        def inner(n):
            return D.range(500).map(tf.square)
        return D.from_generator(lambda: range(3), tf.int64).interleave(inner)"""
    found = costs.of_stages(profile_of(body).last, "")
    assert [(cost.stage.name, cost.stage.site.line) for cost in found] == [
        ("from_generator", 8),
        ("range", 7),
        ("map", 7),
    ]


@pytest.mark.parametrize("call", ["cache('kept/mine')", "snapshot('kept')"])
def test_the_users_cache_file_is_neither_read_nor_written(bench_of, tmp_path, call):

    (kept := tmp_path / "kept").mkdir()
    (kept / "mine.index").write_text("stale")
    before = tree(kept)
    text = f"""
        def dataset():
            list(D.range(3).{call})
            return D.range(3).interleave(lambda n: D.range(2).{call}).{call}"""
    assert sorted(values(bench_of(text).last.dataset)) == [0, 0, 0, 1, 1, 1]
    assert tree(kept) == before


@pytest.mark.parametrize(
    "pipeline", ["D.range(4).map(fold)", "D.range(1).flat_map(lambda _: D.range(4).map(fold))"]
)
def test_a_map_may_branch_on_a_tensor(profile_of, pipeline):
    body = f"def fold(x):\n    if x > 1:\n        x = -x\n    return x\nreturn {pipeline}"
    profile = profile_of(body)
    assert values(profile.last.dataset) == [0, 1, -2, -3]
