"""The tf.data pipelines that feed training."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from tfdyno.datasets.manifest import Manifest
from tfdyno.errors import TfdynoError

_PARSE_BATCH = 1024


def examples(folder: Path, split: str) -> Any:
    """A split's uint8 images and labels, read once and then held in memory."""
    manifest = Manifest.load(folder)
    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def parse(records: Any) -> tuple[Any, Any]:
        parsed = tf.io.parse_example(records, features)
        pixels = tf.io.decode_raw(parsed["image"], tf.uint8)
        return tf.reshape(pixels, [-1, *manifest.shape]), parsed["label"]

    files = [str(path) for path in manifest.files(folder, split)]
    records = tf.data.TFRecordDataset(files)
    dataset = records.batch(_PARSE_BATCH).map(parse, tf.data.AUTOTUNE).unbatch().cache()
    # Filling the cache here keeps the disk out of the timed epochs.
    found = sum(len(labels) for _, labels in dataset.batch(_PARSE_BATCH))
    if found != manifest.examples[split]:
        raise TfdynoError(
            f"{folder} has {found} {split} examples instead of {manifest.examples[split]}. "
            "Delete the folder, and the next run writes it again"
        )
    return dataset


def batches(dataset: Any, batch_size: int, endless: bool = False) -> Any:
    def scale(images: Any, labels: Any) -> tuple[Any, Any]:
        return tf.cast(images, tf.float32) / 255, labels

    # Batches of one shape need one trace, and give every epoch the same work.
    dataset = dataset.repeat() if endless else dataset
    return dataset.batch(batch_size, drop_remainder=endless).map(scale).prefetch(2)
