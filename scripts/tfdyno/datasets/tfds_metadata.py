"""The files with which `tfds.builder_from_directory` opens a folder of shards."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tfdyno.records.features import TFDS_FEATURES, Feature, as_json
from tfdyno.records.metadata import TFDS_INFO, USUAL_TEMPLATE
from tfdyno.util.files import write_json, write_text


def write(
    folder: Path,
    name: str,
    description: str,
    features: Sequence[Feature],
    shards: Mapping[str, Mapping[Path, int]],
) -> None:
    """`shards` has, for each split, each file's number of records."""
    info = {"name": name, "version": "1.0.0", "description": description, "fileFormat": "tfrecord"}
    keys = [{"featureKey": key} for key in ("image", "label")]
    is_supervised = {"image", "label"} <= {feature.name for feature in features}
    supervised = {"supervisedKeys": {"tuple": {"items": keys}}} if is_supervised else {}
    splits = [
        {
            "name": split,
            "filepathTemplate": USUAL_TEMPLATE,
            "shardLengths": list(files.values()),
            "numBytes": sum(path.stat().st_size for path in files),
        }
        for split, files in shards.items()
    ]
    write_json(folder / TFDS_FEATURES, as_json(features))
    write_json(folder / TFDS_INFO, {**info, **supervised, "splits": splits})
    for feature in (feature for feature in features if feature.class_names):
        write_text(folder / feature.names_file, "\n".join(feature.class_names) + "\n")
