"""`tfdyno explain --patch` from end to end. The scripts are so long that any machine agrees."""

import json
import subprocess

import pytest

from support import plant, tree
from workflow_support import TFDYNO

pytestmark = pytest.mark.workflow
HELPER = b"""import numpy as np\r
def score(net, rows):\r
    return [net.predict(row[np.newaxis], verbose=0)[0, 0] for row in rows]  # one by one\r
"""
# Both costs are large, so that neither falls below what is worth a fix on a busy machine.
SCRIPT = b"""import sys, numpy as np, tensorflow as tf, scoring
tf.keras.utils.set_random_seed(1)
rows = np.random.rand(int(sys.argv[1]), 4).astype("f4")
net = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
adam = tf.keras.optimizers.Adam()
for at in range(0, 8 * len(rows)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(net(rows[at // 8 : at // 8 + 1]) ** 2)
    adam.apply_gradients(zip(tape.gradient(loss, net.weights), net.weights))
print(float(loss), sum(scoring.score(net, rows)))
"""


def test_two_fixes_in_two_files_make_one_patch_that_trains_the_same(tmp_path, oldest_python):
    plant(tmp_path / "scoring.py", HELPER), plant(tmp_path / "train.py", SCRIPT)

    def results():
        command = [oldest_python, "-B", "train.py", "4"]
        return list(map(float, subprocess.check_output(command, cwd=tmp_path).split()))

    before, expected = tree(tmp_path), results()
    command = [*TFDYNO, "explain", "train.py", "--patch", "a.patch", "--json"]
    # With three rounds, a machine whose load changes can leave even a sixfold gain unclear.
    command += ["--python", oldest_python, "--preset", "smoke", "--set", "replicates=5"]
    done = subprocess.run([*command, "--", "100000"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "patch: git apply a.patch" in done.stderr, done.stderr
    answer = json.loads(done.stdout)
    patch = answer["patch"]
    assert patch["diff"].encode() == (tmp_path / "a.patch").read_bytes()
    assert 1 < patch["speedup_low"] < patch["speedup"] < patch["speedup_high"]
    assert {(c["kind"], c["line"]) for c in answer["costs"][:2]} == {("predict", 3), ("step", 7)}
    assert before.items() <= tree(tmp_path).items()

    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    new = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path)
    assert b"explain/" not in new and b"a.patch" in new

    subprocess.run(["git", "apply", "a.patch"], cwd=tmp_path, check=True)
    assert b"@tf.function" in (tmp_path / "train.py").read_bytes()
    assert b"_on_batch(row[np.newaxis])[0, 0] for row in rows]  # one by one\r\n" in (
        (tmp_path / "scoring.py").read_bytes()
    )
    assert results() == pytest.approx(expected, rel=1e-3)
