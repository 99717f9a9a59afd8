"""The shortening of the user's loops. The script's clock is the test's, so all times are exact."""

import builtins
import importlib
import textwrap
from types import SimpleNamespace

import pytest

from tfdyno.probe import countdown, ledger, loops, repeats, rewriting


@pytest.fixture
def run(monkeypatch):
    """`train(seconds)`, `predict(seconds)` and `other(seconds)` move the clock."""
    now = [0.0]
    for module in (ledger, repeats, loops):
        importlib.reload(module)
    monkeypatch.setattr(ledger, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(builtins, rewriting.NAME, loops, raising=False)

    def other(seconds):
        now[0] += seconds

    def working(kind):
        def work(seconds):
            with ledger.LEDGER.booking(loops.note_work(ledger.Account(kind))):
                other(seconds)
            return seconds

        return work

    def run(text):
        names = {"train": working("step"), "predict": working("predict"), "other": other}
        ledger.LEDGER.begin()
        exec(rewriting.compiled(textwrap.dedent(text), "train.py"), names)
        ledger.LEDGER.end()
        seconds = {}
        for account, spent in ledger.LEDGER.totals.items():
            seconds[account.kind] = seconds.get(account.kind, 0) + spent
        seconds = {kind: spent for kind, spent in seconds.items() if spent > 1e-9}
        remarks = " ".join(ledger.LEDGER.remarks.values())
        return SimpleNamespace(seconds=seconds, names=names, really=now[0], remarks=remarks)

    yield run
    monkeypatch.undo()
    ledger.LEDGER.thread = None


COUNTED = {
    "range": "for n in range(5000):\n train(0.25)",
    "wrapped": "for n, _ in enumerate(zip(range(5000), iter(int, 1))):\n train(0.25)",
    "generator": "for n in (n for n in range(10_000) if n % 2):\n train(0.25)",
    "while": "n = 0\nwhile n < 5000:\n train(0.25)\n n += 1",
    "while, inclusive": "n = 2\nwhile n <= 10_000:\n train(0.25)\n n += 2",
    "break": "for n, _ in enumerate(iter(int, 1)):\n train(0.25)\n if n >= 4999:\n  break",
    "early break": "n = 0\nwhile True:\n if n == 5000:\n  break\n train(0.25)\n n += 1",
    "nested": "for e in range(50):\n for n in range(100):\n  train(0.25)",
    "function": "def epoch():\n for n in [0] * 100:\n  train(0.25)\nfor e in range(50):\n epoch()",
    "comprehension": "[train(0.25) for n in range(5000)]",
}


@pytest.mark.parametrize("text", COUNTED.values(), ids=COUNTED)
def test_any_loop_of_5000_steps_is_projected_from_a_few(run, text):
    ran = run(text)
    assert ran.seconds == pytest.approx({"step": 1250}, rel=5e-4) and ran.really < 15


def test_each_part_of_a_pass_has_its_own_cost(run):
    ran = run("""
        def batches():
            for _ in range(1000):
                yield other(0.125)
        other(7)
        for epoch in range(30):
            for step, batch in enumerate(batches(), 1):
                train(0.25)
                if step % 500 == 0:
                    other(4)
            for batch in range(40):
                predict(0.25)
            if epoch % 10 == 0:
                other(100)
    """)
    expected = {"input": 3750, "step": 7500 + 240, "validation": 300, "setup": 307}
    assert ran.seconds == pytest.approx(expected, rel=0.03) and ran.names["epoch"] == 29


def test_what_a_loop_collects_has_its_full_length(run):
    names = run("""
        scores, held = [], {"rows": []}
        for start in range(0, 1003, 10):
            rows = list(range(start, min(start + 10, 1003)))
            scores.append(predict(0.25))
            held["rows"] += rows
        listed = [predict(0.25) for _ in range(777)]
        lazy = list(predict(0.25) for _ in range(555))
        losses = []
        for epoch in range(9):
            for step in range(50):
                train(0.25)
            losses.append(epoch)
    """).names
    lengths = [len(names[name]) for name in ("scores", "listed", "lazy", "losses")]
    assert lengths == [101, 777, 555, 9] and len(names["held"]["rows"]) == 1003


def test_the_set_up_and_a_few_listed_settings_run_whole(run):
    ran = run("""
        for file in range(300):
            other(1)
        for name, seconds in dict(a=2, b=2, c=2, d=90, e=2).items():
            train(seconds)
    """)
    assert ran.really == 398 and not ran.remarks


def test_it_says_what_it_cannot_foresee(run):
    ran = run("""
        bad = 0
        for epoch in range(100):
            bad = 0 if train(1) < 1 else bad + 1
            if bad > 50:
                break
            if epoch == 40:
                other(9)
        while train(1):
            train(1)
    """)
    assert "of its 100 passes. It may end earlier" in ran.remarks
    assert "line 9 is endless" in ran.remarks and "takes 2 s" in ran.remarks
    assert not ledger.LEDGER.is_complete
    assert [account.line for account in loops.unreached()] == [7]


@pytest.mark.parametrize(
    "text",
    [
        "for n in range(5):\n if n == 3:\n  break\n other(0)\nelse:\n n = -1\nresult = n",
        "n = 0\nwhile n < 3:\n n += 1\n other(0)\n continue\nelse:\n result = n",
        "class A:\n k = 2\n v = [other(0) or n for n in range(k)]\nresult = A.v",
        "def f():\n for n in range(3):\n  yield other(0) or n\nresult = list(f())",
        "for w in 'ab':\n if '%s' % w == 'b':\n  result = other(0) or w",
        "import inspect\nresult = inspect.isgenerator(other(0) for _ in 'a')",
    ],
)
def test_rewritten_code_means_the_same(run, text):
    exec(text, plain := {"other": lambda seconds: None})
    assert run(text).names["result"] == plain["result"]


def test_a_generator_is_counted_by_the_loop_inside_it():
    def rows():
        for _ in range(10**9):
            yield from "abc"

    drained = countdown.drain(rows(), 0.02, 1)
    assert drained.taken + drained.left == pytest.approx(3e9, rel=0.01)
