"""The data stages: writes images as records, splits those into shards, and filters the shards."""

import filecmp
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfdyno.datasets import tfds_metadata
from tfdyno.datasets.labelled import LabelledImages
from tfdyno.datasets.manifest import SPLITS, Manifest
from tfdyno.kernels import smooth
from tfdyno.records.encoding import encode_batch, write_examples
from tfdyno.records.example import decode_images
from tfdyno.records.features import Feature
from tfdyno.records.framing import Block
from tfdyno.records.layout import Layout
from tfdyno.records.reader import read_blocks
from tfdyno.records.reshard import Options, split
from tfdyno.records.writer import write_blocks
from tfdyno.util.errors import TfdynoError


def write_records(data: LabelledImages, folder: Path) -> None:
    for name, part in data.splits.items():
        path = folder / f"{data.name}-{name}.tfrecord"
        write_examples(path, {"image": part.images, "label": part.labels})
    data.manifest().save(folder)


def write_shards(
    records: Path, folder: Path, layout: Layout, compression: str, index: bool
) -> None:
    manifest = replace(Manifest.load(records), compression=compression)
    options = Options(compression, force=True)
    shards = {
        name: split(
            manifest.files(records, name), folder, f"{manifest.name}-{name}", layout, options, index
        )
        for name in SPLITS
    }
    if compression == "none":  # TFDS cannot read compressed shards
        _describe_for_tfds(folder, manifest, shards)
    manifest.save(folder)


def preprocess(shards: Path, folder: Path, filter_name: str, device: str) -> None:
    """Write each shard again under its own name, with the filter applied to its images."""
    manifest = replace(Manifest.load(shards), filter=filter_name, compression="none")

    def filtered(path: Path) -> Iterator[Block]:
        for block in read_blocks(path):
            images, labels = decode_images(block, tuple(manifest.shape))
            if filter_name == "smooth":
                images = _smooth_channels(images, device)
            yield from encode_batch({"image": images, "label": labels})

    written = {
        name: {
            folder / path.name: write_blocks(folder / path.name, filtered(path))
            for path in manifest.files(shards, name)
        }
        for name in SPLITS
    }
    _describe_for_tfds(folder, manifest, written)
    manifest.save(folder)


def _describe_for_tfds(
    folder: Path, manifest: Manifest, shards: Mapping[str, Mapping[Path, int]]
) -> None:
    features = [
        Feature("image", "uint8", tuple(manifest.shape), "bytes"),
        Feature("label", "int64", classes=manifest.classes),
    ]
    description = " ".join([f"Written by tfdyno; filter: {manifest.filter}.", *manifest.notes])
    tfds_metadata.write(folder, manifest.name, description, features, shards)


def check_gpu_preprocessing(shards: Path, cpu_result: Path) -> None:
    """Filter on the GPU, and require the bytes that the CPU wrote."""
    manifest = Manifest.load(cpu_result)
    with tempfile.TemporaryDirectory(dir=cpu_result.parent, prefix=".tfdyno-gpu-") as scratch:
        preprocess(shards, Path(scratch), manifest.filter, "gpu")
        for expected in sorted(cpu_result.glob("*.tfrecord-*")):
            if not filecmp.cmp(expected, Path(scratch, expected.name), shallow=False):
                raise TfdynoError(
                    f"the GPU's {expected.name} differs from the CPU's. "
                    "Check the GPU and its driver before you trust its results."
                )


def _smooth_channels(images: np.ndarray, device: str) -> np.ndarray:
    planes = np.moveaxis(images, 3, 1)
    smoothed = smooth(planes.reshape(-1, *planes.shape[2:]), device=device)
    return np.moveaxis(smoothed.reshape(planes.shape), 1, 3)
