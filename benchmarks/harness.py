"""The training study's graph-mode step, as a ratio to a bare Keras script on arrays in memory.

Needs tfdyno[all] and a work directory that has data/preprocessed.
"""

import argparse
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

from tfdyno.analysis.statistics import geometric_mean, paired_ratio
from tfdyno.measure.format import Replicate
from tfdyno.measure.processes import Children
from tfdyno.studies.training import STUDY

_BATCH = 128
_STEPS_AND_EPOCHS = {"cnn": (16, 4), "mlp": (400, 6)}
_BARE_SCRIPT = """
import os, sys, time
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
import keras, numpy as np, tensorflow_datasets as tfds
from keras import layers

data, name, examples, epochs = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
builder = tfds.builder_from_directory(data)
x, y = tfds.as_numpy(builder.as_dataset("train", batch_size=-1, as_supervised=True))
x, y = np.resize(x, (examples, *x.shape[1:])).astype("float32") / 255, np.resize(y, examples)
convolutions = [layers.Conv2D(n, 3, activation="relu") for n in (32, 64)] + [layers.MaxPool2D(2)]
dense = [layers.Flatten(), layers.Dense(128, activation="relu"), layers.Dense(int(y.max()) + 1)]
model = keras.Sequential([keras.Input(x.shape[1:]), *convolutions * (name == "cnn"), *dense])
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile("adam", loss, metrics=["accuracy"], jit_compile=False)
clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: print(time.perf_counter()))
model.fit(x, y, batch_size=128, epochs=epochs, verbose=0, callbacks=[clock])
"""


def bare(data: Path, model: str) -> float:
    steps, epochs = _STEPS_AND_EPOCHS[model]
    arguments = map(str, (data, model, steps * _BATCH, epochs))
    output = subprocess.check_output([sys.executable, "-c", _BARE_SCRIPT, *arguments])
    return median(b - a for a, b in pairwise(map(float, output.split()))) / steps


def in_harness(data: Path, model: str) -> float:
    steps, epochs = _STEPS_AND_EPOCHS[model]
    settings = {"models": [model], "modes": ["graph"], "steps": steps, "epochs": epochs, "seed": 0}
    settings |= {"batch_size": [_BATCH], "steps_per_execution": [1], "classic": False}
    cases = STUDY.cases(settings | STUDY.stamps(settings), "cpu")
    ((_, outcome),) = Children(STUDY.runners["cpu"], data).measure(cases)
    if not isinstance(outcome, Replicate):
        raise SystemExit(outcome.reason)
    return median(outcome.timings["steady"]) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a work directory")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--models", nargs="+", choices=_STEPS_AND_EPOCHS, default=["cnn", "mlp"])
    arguments = parser.parse_args()

    for model in arguments.models:
        times: dict[object, list[float]] = {in_harness: [], bare: []}
        for number in range(arguments.rounds):
            for way in (in_harness, bare)[:: 1 if number % 2 else -1]:
                times[way].append(way(arguments.directory / "data/preprocessed", model))
        ours, theirs = (geometric_mean(side).value * 1000 for side in times.values())
        ratio = paired_ratio(*times.values())
        print(
            f"{model}: {ours:.3f} ms a step against {theirs:.3f} ms, "
            f"ratio {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
