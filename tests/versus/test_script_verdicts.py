"""The answer about a script, from made-up rounds."""

import json

import pytest

from runs_support import DRIFT, row
from tfdyno.explain import in_turns
from tfdyno.explain.observations import CostLine, Observations, Whole
from tfdyno.measure.cases import Note
from tfdyno.versus import script_verdicts, script_words


def side(notes=(), loss=2.0, work=None, **seconds):
    measurement = row("job/train.py/script/cpu/1", 1)
    for replicate, drift in zip(measurement.replicates, DRIFT, strict=True):
        costs = [(CostLine(kind, kind, "", 0), time * drift) for kind, time in seconds.items()]
        Observations(whole=Whole(tuple(costs), "python3")).attach_to(replicate)
        replicate.values |= {name: [count] for name, count in (work or {}).items()}
        early = json.dumps([(count, loss) for count in range(1, 9)])
        replicate.notes += [Note(in_turns.LOSSES, early), *map(Note, notes)]
    return measurement


def answer(base, new):
    verdicts = script_verdicts.judge(base, new, 0.05)
    return verdicts.whole, " ".join(script_words.sentences(verdicts)), script_words.table(verdicts)


def test_it_names_the_part_that_moved_and_a_new_one():
    whole, text, table = answer(side(step=80, input=20), side(step=80, input=30, callback=2))
    assert whole.is_regression and whole.ratio.value == pytest.approx(1.12)
    assert "Most of the difference is in the input: 10.0 s more." in text
    assert [cells[:2] for cells in table[1:]] == [
        ["whole script", "slower"],
        ["input", "slower"],
        ["step", "same"],
        ["callbacks", "new"],
    ]


def test_a_small_part_that_doubles_is_told_but_is_no_regression():
    whole, text, _ = answer(side(step=99, validation=1), side(step=99, validation=2))
    assert whole.verdict == "same" and "does not decide the whole: validation." in text


def test_other_work_is_told_and_still_judged():
    base = side(step=10, work={in_turns.EPOCHS: 5, in_turns.BATCH: 32})
    new = side(step=20, work={in_turns.EPOCHS: 10, in_turns.BATCH: 31.5}, loss=3.0)
    whole, text, _ = answer(base, new)
    assert whole.verdict == "slower"
    assert "different work: 5 → 10 epochs." in text and "losses differ: 2 → 3." in text
    assert "differ" not in answer(base, base)[1]


def test_a_script_that_stops_early_is_not_faster():
    whole, text, _ = answer(side(step=100), side(["incomplete"], step=10))
    assert whole.verdict == "unclear" and "The new one stops before the end" in text


def test_endless_scripts_are_compared_by_the_example():
    base = side([in_turns.ENDLESS], step=2, setup=9, work={in_turns.EXAMPLES: 2000})
    new = side([in_turns.ENDLESS], step=2, setup=9, work={in_turns.EXAMPLES: 1000})
    assert answer(base, new)[0].ratio.value == pytest.approx(2)
