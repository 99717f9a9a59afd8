"""`versus` on a real clone. Its scripts mostly sleep, so their time has a known lower bound.

It has no upper one, since a busy machine really is slower. tests/probe/test_loops.py checks the
projection itself, on a made-up clock.
"""

import json
import subprocess

import pytest

from git_support import commit, git, write
from support import tree
from workflow_support import TFDYNO

pytestmark = pytest.mark.workflow
# The 99% interval of three rounds is twice as wide, and a busy machine could make it include 1.
BRIEF = ("--no-conda", "--preset", "smoke", "--set", "replicates=4", "--threshold", "30")
TRAIN = """
import time, keras, numpy as np, settings

def batches():
    while True:
        time.sleep(settings.WAIT)
        yield x[: settings.BATCH], x[: settings.BATCH, :1]

x = np.load("data/x.npy")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(batches(), steps_per_epoch=500, epochs=20)
model.save("model.keras")
"""


@pytest.fixture
def clone(tmp_path):
    import numpy as np

    files = {"train.py": TRAIN, "settings.py": "WAIT, BATCH = 0.01, 8", ".gitignore": "data"}
    commit(folder := tmp_path / "my clöne", files, "Train <b>a</b> | model")
    (folder / "data").mkdir()
    np.save(folder / "data/x.npy", np.ones((64, 4), "float32"))
    return folder


def versus(clone, *words, status=0):
    before = tree(clone)
    done = subprocess.run([*TFDYNO, "versus", *words], cwd=clone, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    assert tree(clone) == before
    return done


def test_the_working_tree_against_a_branch(clone):
    write(clone, {"settings.py": "WAIT, BATCH = 0.06, 16"})
    answer = versus(clone, "train.py", "--base", "rev=main", *BRIEF, "--json", status=1)
    whole, *parts = json.loads(answer.stdout)
    assert (whole["variant"], whole["verdict"], whole["regression"]) == ("script", "slower", True)
    assert whole["base_seconds"] > 0.7 * 100 and whole["new_seconds"] > 0.7 * 600
    assert "8 → 16 examples a step" in whole["note"]
    growth = {part["variant"]: part["new_seconds"] - part["base_seconds"] for part in parts}
    assert max(growth, key=growth.get) == "input"
    assert not any(part["regression"] for part in parts)


def test_a_revision_that_fails_is_skipped_by_bisect(clone):
    commit(clone, {"settings.py": "raise OSError('no <licence>')"})
    words = "train.py", "--base", "rev=HEAD~", *BRIEF
    answer = versus(clone, *words, "--bisect", "--markdown", status=125)
    assert "no longer working" in answer.stdout and "licence" in answer.stdout
    assert "<licence>" not in answer.stdout.replace("\\<", "")


@pytest.mark.thorough
def test_git_bisect_finds_the_commit(clone):
    commit(clone, {"notes": ""})
    commit(clone, {"settings.py": "WAIT, BATCH = 0.06, 8"}, "Wait longer")
    commit(clone, {"settings.py": "broken"})
    commit(clone, {"settings.py": "WAIT, BATCH = 0.06, 8"})
    git(clone, "bisect", "start", "main", "main~4")
    words = "versus", "train.py", "--base", "rev=main~4", "--bisect", *BRIEF
    assert "Wait longer" in git(clone, "bisect", "run", *TFDYNO, *words).partition("first bad")[2]
