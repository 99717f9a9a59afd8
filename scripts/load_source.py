"""Read the configured source of labelled images into one NumPy file."""

import argparse
import json
from pathlib import Path

from tfdyno.datasets import idx, npz, sample
from tfdyno.datasets.labelled import LabelledImages
from tfdyno.ownership import WorkDirectory
from tfdyno.workflow import job


def load(
    source: str, seed: int, path: str | None = None, name: str = "mnist", label: str | None = None
) -> LabelledImages:
    if source == "tfds":
        from tfdyno.datasets import tfds_source  # only its own environment has TensorFlow

        return tfds_source.load(name, path, seed)
    if source == "csv":
        from tfdyno.datasets import tables  # and only this one has pandas

        return tables.load(Path(path or "."), seed, name, label)
    if source == "npz":
        return npz.load(Path(path or "."), seed)
    return idx.load(Path(path or "."), seed, name) if source == "idx" else sample.load(seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--settings", type=json.loads, default={"source": "sample", "seed": 0})
    arguments = parser.parse_args()

    data = load(**arguments.settings)
    with WorkDirectory().making(arguments.output) as staged:
        data.save(staged)
    train, test = (len(data.splits[name].labels) for name in ("train", "test"))
    job.say(f"data: {data.name}, {train:,} training and {test:,} test images")
    for note in data.notes:
        job.say(f"data: {note}")


if __name__ == "__main__":
    job.run(main)
