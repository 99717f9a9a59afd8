"""Settings that are each valid, but not together or not with the files that they name."""

from pathlib import Path

from tfdyno.config.sections import Config, ReshardSettings
from tfdyno.datasets.settings import DataSettings
from tfdyno.datasets.source_names import ON_DISK, Found, find
from tfdyno.studies import STUDIES
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import matching_files


def check_combination(config: Config) -> None:
    data, shards = config.data, config.shards
    if config.studies and not config.chosen:
        name = config.studies[0]
        raise BadRequest(f"the study {name} needs {STUDIES[name].lacks(config.of_study[name])}.")
    if not config.chosen_jobs:
        other = "gpu" if "cpu" in config.devices else "cpu"
        raise BadRequest(
            f"with these settings, the chosen studies run only on the {other.upper()}. "
            f"Add {other} to devices."
        )
    if data.source in ON_DISK:
        if not data.path:
            raise BadRequest(
                f"data.source is {data.source}, so set data.path to {ON_DISK[data.source]}."
            )
        source_of(config)
    for key in ("image", "size", "skip_bad"):
        if data.source != "folder" and getattr(data, key) != getattr(DataSettings(), key):
            raise BadRequest(
                f"data.{key} is set, but the source {data.source} ignores it. Leave it out."
            )
    if data.source == "sample" and data.path:
        raise BadRequest(
            "data.path is set, but the sample ignores it. "
            "Set data.source to folder, idx, npz, csv or tfds."
        )
    if data.source in ("sample", "npz", "folder") and data.name != "mnist":
        raise BadRequest(
            f"data.name is set, but the source {data.source} ignores it. Set data.source to tfds."
        )
    if data.label and data.source not in ("csv", "folder"):
        raise BadRequest(
            f"data.label is set, but the source {data.source} ignores it. Leave it out."
        )
    if config.cluster.memory < 100_000_000:
        raise BadRequest("cluster.memory is under 100MB. Give it a unit, such as 16GB.")
    if shards.records and shards.size:
        raise BadRequest("shards.records and shards.size are both set. Keep one.")
    if (shards.records or shards.size) and shards.assign != "contiguous":
        raise BadRequest(f"shards.assign {shards.assign} works only with shards.count.")
    if shards.index and shards.compression != "none":
        raise BadRequest("shards.index needs uncompressed shards. Set shards.compression to none.")


def source_of(config: Config) -> Found:
    data = config.data
    if data.source not in ON_DISK or not data.path:
        return Found({})
    if data.source == "folder":
        return Found({}, stamp=_stamp_of_images(data))
    # EMNIST has a subset called mnist, which the default must not choose.
    name = None if "data.name" in config.from_preset else data.name
    return find(data.source, Path(data.path), name)


def _stamp_of_images(data: DataSettings) -> str:
    from tfdyno.datasets import folder_source  # which loads the image libraries

    return folder_source.stamp(data)


def require_files_to_reshard(settings: ReshardSettings, output: Path) -> None:
    if not settings.files:
        raise BadRequest("set reshard.files to a glob or a folder of TFRecord files.")
    if not (files := matching_files(settings.files)):
        raise BadRequest(f"reshard.files is {settings.files}, which matches no file.")
    if settings.seed and not settings.shuffle:
        raise BadRequest("reshard.seed changes nothing alone. Set reshard.shuffle to true.")
    replaced = output / settings.name
    folders = {
        folder for path in files for folder in (path.parent.resolve(), path.resolve().parent)
    }
    # By identity, since another letter case or a bind mount can name the same folder.
    above = (parent for folder in folders for parent in (folder, *folder.parents))
    if replaced.exists() and any(map(replaced.samefile, above)):
        raise BadRequest(
            f"the output {replaced.absolute()} holds input files. "
            "Choose another reshard.name, or another --directory."
        )
