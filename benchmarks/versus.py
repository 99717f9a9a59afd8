"""`tfdyno versus` on a script that has a tenth more layers than on main, or is unchanged."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neighbour import bursts

_LAYERS = 20
_SCRIPT = """
import keras, numpy as np
from keras import layers
from settings import LAYERS

x = np.random.default_rng(0).random((20_000, 384), dtype="float32")
equal = [layers.Dense(384, activation="tanh") for _ in range(LAYERS)]
model = keras.Sequential([keras.Input((384,)), *equal, layers.Dense(10, activation="softmax")])
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, x.argmax(axis=1) % 10, batch_size=128, epochs=30, validation_split=0.1)
"""


def make_clone(folder: Path) -> None:
    (folder / "train.py").write_text(_SCRIPT)
    (folder / "settings.py").write_text(f"LAYERS = {_LAYERS}")
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for words in ("init --initial-branch=main", "add .", "commit --message=Train"):
        subprocess.run([*git, *words.split()], cwd=folder, check=True, capture_output=True)


def trial_of(clone: Path, layers: int, seed: int, options: list[str]) -> str:
    (clone / "settings.py").write_text(f"LAYERS = {layers}")
    command = [sys.executable, "-m", "tfdyno", "versus", "train.py", "--base", "rev=main"]
    command += ["--json", "--set", f"seed={seed}", *options]
    started = time.monotonic()
    answer = subprocess.run(command, cwd=clone, capture_output=True, text=True)
    if not answer.stdout:
        raise SystemExit(answer.stderr)
    whole = json.loads(answer.stdout)[0]
    return (
        f"{layers} layers against {_LAYERS}: {whole['verdict']}, {whole['ratio']:.3f} "
        f"({whole['ratio_low']:.3f} to {whole['ratio_high']:.3f}), "
        f"{answer.stderr.count(': round ')} rounds, {time.monotonic() - started:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to versus.")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--layers", type=int, nargs="+", default=[22, _LAYERS, _LAYERS])
    parser.add_argument("--bursts", action="store_true", help="load one core half of the time")
    arguments, options = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as folder, bursts(arguments.bursts):
        make_clone(Path(folder))
        for seed, layers in enumerate(arguments.layers * arguments.trials):
            print(trial_of(Path(folder), layers, seed, options), flush=True)


if __name__ == "__main__":
    main()
