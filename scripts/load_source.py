"""Read the configured source of labelled images into one NumPy file."""

import argparse
import json
from pathlib import Path

from tfdyno.datasets import idx, npz, sample
from tfdyno.datasets.labelled import LabelledImages
from tfdyno.datasets.settings import DataSettings
from tfdyno.ownership import WorkDirectory
from tfdyno.workflow import job


def load(settings: DataSettings, seed: int) -> LabelledImages:
    """Each late import needs packages that only its source's environment has."""
    source, path = settings.source, Path(settings.path or ".")
    if source == "tfds":
        from tfdyno.datasets import tfds_source

        return tfds_source.load(settings.name, settings.path, seed)
    if source == "csv":
        from tfdyno.datasets import tables

        return tables.load(path, seed, settings.name, settings.label)
    if source == "folder":
        from tfdyno.datasets import folder_source

        return folder_source.load(settings, seed)
    if source == "npz":
        return npz.load(path, seed)
    return idx.load(path, seed, settings.name) if source == "idx" else sample.load(seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--settings", type=json.loads, default={"source": "sample", "seed": 0})
    arguments = parser.parse_args()

    seed = arguments.settings.pop("seed")
    data = load(DataSettings(**arguments.settings), seed)
    with WorkDirectory().making(arguments.output) as staged:
        data.save(staged)
    train, test = (len(data.splits[name].labels) for name in ("train", "test"))
    job.say(f"data: {data.name}, {train:,} training and {test:,} test images")
    for note in data.notes:
        job.say(f"data: {note}")


if __name__ == "__main__":
    job.run(main)
