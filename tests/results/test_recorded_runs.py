"""Real runs of `quick` with nothing changed, from `benchmarks/false_alarms.py record`.

Their host was restless: some cases differ 1.4-fold between them. One had a neighbour in bursts.
"""

import lzma
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest

from tfdyno.results import comparison, history
from tfdyno.results.summaries import summarise


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("recorded"), []
    for packed in sorted(Path(__file__).with_name("recorded").iterdir()):
        (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        runs.append(summarise(history.load(folder / packed.stem)))
    found = [change for pair in permutations(runs, 2) for change in comparison.compare(*pair)]
    return [change for change in found if change.was_compared]


def test_no_pair_raises_an_alarm(changes):
    assert len(changes) == 20 * 84
    assert [change.subject.case.key for change in changes if change.is_regression] == []


@pytest.mark.parametrize(("factor", "share"), [(1.5, 0.55), (2, 0.9)])
def test_more_time_in_one_case_is_caught(changes, factor, share):
    def is_caught(change):
        calm = change.new.undisturbed
        slowed = replace(calm, times={at: time * factor for at, time in calm.times.items()})
        return comparison.judge(change.base, replace(change.new, undisturbed=slowed)).is_regression

    assert sum(map(is_caught, changes)) > share * len(changes)
