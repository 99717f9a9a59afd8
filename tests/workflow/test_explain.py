"""`tfdyno explain` from end to end. The script mostly waits, so any machine agrees."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from support import ROOT, plant, tree
from workflow_support import TFDYNO, history, rows, run

pytestmark = pytest.mark.workflow
BRIEF = ("--preset", "smoke", "--set", "replicates=4")
ONCE = ("--preset", "smoke", "--set", "replicates=1")


def explain(script, *words, status=0):
    command = [*TFDYNO, "explain", script.name, "--json", *words]
    done = subprocess.run(command, cwd=script.parent, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return list(map(json.loads, done.stdout.splitlines())), done.stderr


def test_it_names_the_line_and_the_fix_and_then_a_mistake(tmp_path):
    (tmp_path / "mine").mkdir()
    script, work = tmp_path / "mine/my jöb.py", tmp_path / "work"
    shutil.copy(ROOT / "tests/scripts/slow_storage.py", script)
    line = script.read_text().split("# planted")[0].count("\n") + 1
    before, brief = tree(script.parent), ("--no-conda", "--directory", work, *BRIEF)

    (answer,), said = explain(script, *brief)
    assert (answer["device"], answer["bound"]) == ("cpu", "input")
    assert (answer["stage"]["name"], answer["stage"]["line"]) == ("map", line)
    assert "threads" in [advice["remedy"] for advice in answer["advice"]]
    assert "+    data = data.map(load, num_parallel_calls=16)" in said
    assert tree(script.parent) == before and not (work / "data").exists()
    assert rows(work)["job/my jöb.py/fit/cpu/1000"]["status"] == "ok"

    assert explain(script, *brief)[0] == [answer] and len(history(work)) == 1
    assert not (work / ".snakemake").exists()
    same = f"job={{files: '{script}', directory: '{script.parent}'}}"
    output = run(work, "--study", "job", "--set", same, *BRIEF[2:])
    assert "cases to measure: 0" in output and "is bound by its input" in output

    script.write_text(script.read_text().replace("time.sleep(0.004)", "open('absent.npy')"))
    answers, said = explain(script, *brief, status=1)
    assert not answers and said.count("error: ") == said.count("FileNotFoundError") == 1


def test_relative_paths_in_variables_start_where_the_command_was_typed(tmp_path, monkeypatch):
    plant(tmp_path / "src/sizes.py", b"ROWS = 99")
    text = b"import sizes, tensorflow as tf\ndataset = lambda: tf.data.Dataset.range(sizes.ROWS)"
    script = plant(tmp_path / "data.py", text)
    monkeypatch.setenv("PYTHONPATH", "src")
    (answer,), _ = explain(script, "--no-conda", *ONCE)
    assert answer["rates"]["input"] > 0

    monkeypatch.setenv("TFDYNO_CACHE", "my cache")  # refused for its space, under its full name
    assert (
        f"cannot work in {tmp_path}/my cache." in explain(script, "--python", "tfdyno", status=2)[1]
    )


def test_in_a_project_it_writes_only_under_its_own_folder(tmp_path):
    script = plant(
        tmp_path / "data.py",
        b"import tensorflow as tf\ndataset = lambda: tf.data.Dataset.range(99)",
    )
    plant(tmp_path / "config.yaml", b"learning_rate: 0.1")
    plant(tmp_path / "results/results.csv")
    before = tree(tmp_path)
    (answer,), said = explain(script, "--python", "tfdyno", *ONCE)
    assert answer["rates"]["input"] > 0 and "tfdyno's own environment" in answer["python"]
    assert {name: held for name, held in tree(tmp_path).items() if name[:7] != ".tfdyno"} == before
    page = Path(said.rpartition("report: ")[2].strip())
    assert page.is_relative_to(tmp_path / ".tfdyno") and "data.py on the CPU" in page.read_text()


def users_files(folder):
    return {name: held for name, held in tree(folder).items() if name[:7] != ".tfdyno"}


PLAIN = b"""import os, shutil, sys, time, numpy as np, tensorflow as tf
def load(number):
    time.sleep(0.004)
    return np.ones(2, "f4")
shutil.rmtree("kept"); assert not os.path.exists("kept")
rows = tf.data.Dataset.range(10**6)
rows = (rows.map(lambda n: (tf.ensure_shape(tf.numpy_function(load, [n], "float32"), [2]), 1.0))
    .batch(4))
net = tf.keras.Sequential([tf.keras.layers.Dense(1)])
net.compile("sgd", "mse")
net.fit(rows, epochs=int(sys.argv[2]), callbacks=[tf.keras.callbacks.ModelCheckpoint("best.keras")])
"""


def test_a_plain_script_in_the_oldest_python_gets_its_time_its_line_and_a_fix(
    tmp_path, oldest_python, monkeypatch
):
    script = plant(tmp_path / "train.py", PLAIN)
    plant(tmp_path / "best.keras"), plant(tmp_path / "kept/weights")
    before = users_files(tmp_path)
    monkeypatch.setenv("PATH", str(oldest_python.parent), prepend=":")
    own = ("--epochs", "90", "--api-token", "s3cr3t-value-1234")
    (answer,), said = explain(
        script, "--preset", "smoke", "--set", "job.most_seconds=1", "--", *own
    )

    assert "Python 3.9" in answer["python"] and "round 2" not in said
    assert answer["seconds"] > 0.7 * 90 * 4000 and answer["patch"] is None
    assert sum(cost["seconds"] for cost in answer["costs"]) == pytest.approx(answer["seconds"])
    first = answer["costs"][0]
    assert (first["kind"], first["file"], first["line"]) == ("input", str(script), 3)
    assert "days on the CPU" in answer["findings"][0] and answer["bound"] == "input"
    assert "though timed only once" in said and "@@ train.py line" in said
    assert users_files(tmp_path) == before
    assert not any(b"s3cr3t" in (held or b"") for held in tree(tmp_path).values())


def test_ctrl_c_leaves_neither_a_change_nor_a_process(tmp_path):
    text = b"""import subprocess, time
open("best.keras", "w").write("half trained")
print("child", subprocess.Popen(["sleep", "300"], start_new_session=True).pid, flush=True)
time.sleep(300)
"""
    plant(tmp_path / "train.py", text), plant(tmp_path / "best.keras")
    before, log = users_files(tmp_path), tmp_path / ".tfdyno/explain/logs/local/job-cpu.log"
    with subprocess.Popen(
        [*TFDYNO, "explain", "train.py", "--no-conda"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # off in a background job
    ) as running:
        while not (log.exists() and "child" in log.read_text()):
            assert running.poll() is None
            time.sleep(0.1)
        started = psutil.Process(running.pid).children(recursive=True)
        running.send_signal(signal.SIGINT)
    assert running.returncode == 130 and len(started) == 2
    assert not [p for p in psutil.wait_procs(started, 3)[1] if p.status() != psutil.STATUS_ZOMBIE]
    assert users_files(tmp_path) == before and not list(tmp_path.rglob(".tfdyno-scratch"))
