"""The fixes that change the source. Each changed script is run, and held against the old one."""

import ast
import sys
import textwrap

import numpy as np
import pytest

from tfdyno.probe import rewriting, running, splices
from tfdyno.probe.ledger import FILLING, Account, Training
from tfdyno.util.errors import Skipped

HEAD = """import numpy as np
import tensorflow as tf
x = np.random.default_rng(0).random((12, 3), "float32")
y = np.arange(12)
D, w = tf.data.Dataset, tf.Variable([1.0, 2, 3])
"""


@pytest.fixture
def run(tf, tmp_path):
    """Runs a text as a script, and gives its globals."""
    from tfdyno.probe.tfdata import recording

    def run(text, name="mine"):
        (file := tmp_path / f"{name}.py").write_text(text)
        with recording.recording():
            return running.run_file(file, [], "a_script")

    return run


def changed(fix):
    (text,) = splices.applied(fix.splices).values()
    return text


def with_eager_step(run, monkeypatch, text):
    from tfdyno.probe import calls, lines

    def tape(real=sys.modules["tensorflow"].GradientTape):
        frames = lines.own_frames(sys._getframe(1))
        stack = [(f.f_code.co_filename, f.f_lineno) for f in frames]
        stack = [place for place in stack if place[0] in rewriting.SOURCES]
        tapes.setdefault(Account("step", *stack[0]), stack[::-1])
        return real()

    monkeypatch.setattr(calls, "eager_tapes", tapes := {})
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["tensorflow"], "GradientTape", tape)
        names = run(HEAD + textwrap.dedent(text))
    return names, running.Projection(dict.fromkeys(tapes, 1), True, True, [], None, None)


STEP = """with tf.GradientTape() as tape:
    loss = tf.reduce_sum({batch} * w * w)  # kept
w.assign_sub({rate} * tape.gradient(loss, w))"""


def step(indent, batch="batch", rate="0.1"):
    return textwrap.indent(STEP.format(batch=batch, rate=rate), " " * indent)


LOOPS = {
    "inline": f"for _ in range(2):\n  for batch in x:\n{step(4)}\n    last = float(loss)",
    "by index": f"for at in range(0, 12, 4):\n{step(4, 'x[at : at + 4]')}",
    "a rate": f"for rate in (0.1, 0.2):\n  for batch in x:\n{step(4, rate='rate')}",
    "a function": f"def one(batch):\n{step(4)}\n    return loss\nfor b in x:\n    one(b)",
    "to Python": f"def one(batch):\n{step(4)}\n    return float(loss)\nfor b in x:\n    one(b)",
    "an epoch": f"def epoch(w):\n  for batch in x:\n{step(4)}\nepoch(w)\nepoch(w)",
    "a method": (
        f"class Trainer:\n  def one(self, batch):\n{step(4, rate='self.rate')}\n"
        "def main():\n  trainer = Trainer()\n  trainer.rate = 0.1\n"
        "  for b in x:\n    trainer.one(b)\nmain()"
    ),
}


@pytest.mark.parametrize("text", LOOPS.values(), ids=LOOPS)
def test_a_compiled_step_trains_the_same(run, monkeypatch, text):
    from tfdyno.explain.source import graphs

    before, projection = with_eager_step(run, monkeypatch, text)
    text = changed(graphs.fix(projection))
    after = run(text, "patched")
    assert np.allclose(after["w"], before["w"]) and not np.allclose(after["w"], [1, 2, 3])
    assert text.count("@tf.function") == text.count("# kept") == 1
    if "x_batch" in text or "at :" in text:
        assert after["train_step"].experimental_get_tracing_count() == 1


FROZEN = {
    "np.random.rand": f"for batch in x:\n{step(4, 'batch * np.random.rand()')}",
    "noisy.append": (
        "noisy = []\ndef note(b):\n    noisy.append(b)\n    return b\n"
        f"for batch in x:\n{step(4, 'note(batch)')}"
    ),
    "rate": f"def one(batch):\n{step(4, rate='rate')}\nfor rate in (0.1, 0.2):\n    one(x[0])",
    "speed": (
        f"def train():\n  for batch in x:\n{step(4, rate='speed')}\n"
        "speed = 0.1\ntrain()\nspeed = 0.01\ntrain()"
    ),
    "beta": (
        "class Settings:\n    beta = 0.1\n"
        f"for batch in x:\n{step(4, rate='Settings.beta')}\n    Settings.beta /= 2"
    ),
    "given": f"given = [0.1]\nfor batch in x:\n{step(4, rate='given[0]')}\n    given[0] /= 2",
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_step_is_not_compiled_if_that_would_freeze_something(run, monkeypatch, name):
    from tfdyno.explain.source import graphs

    with pytest.raises(Skipped, match=f"`{name}`"):
        graphs.fix(with_eager_step(run, monkeypatch, FROZEN[name])[1])


def with_data(run, text):
    from tfdyno.probe.tfdata.recording import stage_of

    names = run(HEAD + textwrap.dedent(text))
    last = stage_of(names["data"])
    costs = {Account("input", s.site.file, s.site.line, FILLING): 1 for s in last.upstream()}
    training = Training(Account("input"), Account("step"), source=last)
    return names, running.Projection(costs, True, True, [], training, None)


def elements(names):
    return sorted(map(repr, names["data"].as_numpy_iterator()))


PAIR = "output_signature=(tf.TensorSpec([3]), tf.TensorSpec([], tf.float32))"
ROWS = [
    "def rows():\n  for i in range(len(x)):\n    yield x[i], y[i]\n"
    f"data = D.from_generator(rows, {PAIR})",
    f"data = D.from_generator(lambda: zip(x, y), {PAIR})",
    f"""
    def rows(a, b):
        '''Rows.'''
        for row, label in zip(a, b):
            scaled = row / 2
            yield scaled, float(label)
    def make(features, labels):
        return D.from_generator(lambda: rows(features, labels), {PAIR})
    data, other = make(x, y), make(x[:2], y[:2])""",
    f"""
    def rows():
        order = np.arange(12)
        np.random.shuffle(order)
        for i in order:
            yield x[i], x[i, 0]
    data = D.from_generator(rows, {PAIR})""",
    """
    def rows():
        for row in x:
            yield {"a": row[:2]}, row[-1]
    data = D.from_generator(rows, ({"a": tf.float32}, tf.float32))""",
]


@pytest.mark.parametrize("text", ROWS, ids=range(len(ROWS)))
def test_arrays_give_what_their_generator_gave(run, text):
    from tfdyno.explain.source import arrays

    before, projection = with_data(run, text)
    after = run(patched := changed(arrays.fix(projection)), "patched")
    assert "from_generator" not in patched and (".shuffle(len(x))" in patched) == ("order" in text)
    assert elements(after) == elements(before)
    assert "other" not in after or len(after["other"]) == 2


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(6):\n    yield x[i], y[i]",
        "for i in range(12):\n    yield x[i] + np.random.rand(), y[i]",
        "for i in range(12):\n    yield x[i] - x[i].mean(), y[i]",
        "for i in range(12):\n    if i % 2:\n      yield x[i], y[i]",
        "for i in range(11, -1, -1):\n    yield x[i], y[i]",
    ],
)
def test_a_generator_that_does_more_stays(run, loop):
    from tfdyno.explain.source import arrays

    with pytest.raises(Skipped, match="does more"):
        arrays.fix(
            with_data(run, f"def rows():\n  {loop}\ndata = D.from_generator(rows, {PAIR})")[1]
        )


@pytest.mark.parametrize(
    "text",
    [
        "data = D.range(9).map(tf.square).map(tf.negative).shuffle(9).batch(1)",
        "data = (\n    D.range(9)\n    .map(tf.square)\n    .shuffle(9)  # all\n    .batch(1)\n)",
        "data = D.range(9)\ndata = data.map(tf.square)\ndata = data.shuffle(9)  # all\n",
        "data = D.range(9)\ndata = data.map(tf.square)\nif len(x):\n    data = data.shuffle(9)\n",
    ],
)
def test_a_shuffle_moves_before_the_maps(run, text):
    from tfdyno.explain.source import shuffling

    before, projection = with_data(run, text)
    after = run(patched := changed(shuffling.fix(projection)), "patched")
    assert patched.count(".shuffle") == 1 and patched.index(".shuffle") < patched.index(".map")
    assert elements(after) == elements(before) and ("# all" in patched) == ("# all" in text)
    assert ("if " in text) == any(isinstance(node, ast.If) for node in ast.parse(patched).body)


def test_a_shuffle_stays_if_the_validation_would_get_it_too(run):
    from tfdyno.explain.source import shuffling

    text = "all = D.range(9).map(tf.square)\nheld_out = all.take(2)\ndata = all.shuffle(9)"
    with pytest.raises(Skipped, match="also be used"):
        shuffling.fix(with_data(run, text)[1])


@pytest.mark.parametrize(
    "fetch, is_safe",
    [
        ("return x[at]", True),
        ("self.cursor = at; return x[at]", False),
        ("return next(self.rows)", False),
        ("x[0] = at; __import__('time').sleep(0.01); return x[0].copy()", False),
    ],
)
def test_only_a_loader_without_state_gets_workers(run, monkeypatch, fetch, is_safe):
    from tfdyno.explain.source import workers
    from tfdyno.probe.ledger import LEDGER
    from tfdyno.probe.lines import Site

    text = f"""
    class Rows(tf.keras.utils.PyDataset):
        def __len__(self): return 4
        def __getitem__(self, at): {fetch}
    rows = Rows()
    print(rows)
    """
    names = run(HEAD + textwrap.dedent(text))
    site = Site.of(file := names["__file__"], splices.tree_of(file).body[-1].value)
    training = Training(Account("input"), Account("step"), site=site, given={"x": names["rows"]})
    monkeypatch.setattr(LEDGER, "trainings", {training.step: training})
    projection = running.Projection({training.input: 1}, True, True, [], training, None)
    if is_safe:
        assert run(changed(workers.fix(projection)), "patched")["rows"].workers == 8
    else:
        with pytest.raises(Skipped, match="its own state"):
            workers.fix(projection)
