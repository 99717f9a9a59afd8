"""The records study's inputs, its variants, and the checks of their output."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tfdyno.datasets.manifest import Manifest
from tfdyno.records.encoding import encode_batch, write_examples
from tfdyno.records.example import decode_images
from tfdyno.records.framing import Block
from tfdyno.records.layout import Layout
from tfdyno.records.reader import compression_of, read_blocks
from tfdyno.records.reshard import Options, split
from tfdyno.records.writer import write_blocks
from tfdyno.studies.records import copies, recipes

SHARDS = 10


@dataclass(frozen=True)
class Workload:
    """One task: the variants that do it, the check of their output, and the amount of work."""

    variants: dict[str, Callable[[Path], object]]  # each writes into an empty folder
    check: Callable[[str, list[Path]], bool]  # of a variant and the files that it wrote
    work: float
    unit: str
    input_bytes: int


def _digits(data: Path) -> tuple[np.ndarray, np.ndarray]:
    manifest = Manifest.load(data)
    blocks = (block for path in manifest.files(data, "train") for block in read_blocks(path))
    return _decode(blocks, tuple(manifest.shape))


def _decode(blocks: Iterable[Block], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    images, labels = zip(*(decode_images(block, shape) for block in blocks), strict=True)
    return np.concatenate(images), np.concatenate(labels)


def write_input(data: Path, path: Path, size: int) -> int:
    """The training records, repeated up to about `size` bytes. Returns their number."""
    images, labels = _digits(data)
    blocks = list(encode_batch({"image": images, "label": labels}))
    mean_size = sum(block.size for block in blocks) / sum(map(len, blocks))
    records = SHARDS * max(1, round(size / mean_size / SHARDS))

    def repeated(left: int) -> Iterator[Block]:
        while left:
            for block in blocks:
                part = block.slice(0, left)
                left -= len(part)
                yield part

    # Flushed now, so that the kernel does not write it back during a timing.
    return write_blocks(path, repeated(records), sync=True)


def _counts_and_checksum(paths: Iterable[Path]) -> tuple[list[int], int]:
    """Each file's number of records, and a sum of their CRCs that ignores their order."""
    counts, checksum = [], 0
    for path in paths:
        counts.append(0)
        for block in read_blocks(path):
            checksum += int(block.crcs.sum(dtype=np.uint64))
            counts[-1] += len(block)
    return counts, checksum


def resharding(data: Path, scratch: Path, size: int, compression: str) -> Workload:
    source = scratch / f"input-{size}-{compression}.tfrecord"
    records = write_input(data, source, size)
    _, checksum = _counts_and_checksum([source])

    def tuned(folder: Path) -> None:
        split([source], folder, "part", Layout(SHARDS), Options(compression))

    def command(folder: Path) -> None:
        words = ["split", str(source), "--output", str(folder), "--shards", str(SHARDS)]
        words += ["--compression", compression]
        subprocess.run([sys.executable, "-P", "-m", "tfdyno", *words], check=True)

    def check(variant: str, files: list[Path]) -> bool:
        if variant == "copy":
            return copies.hold_all_of(source, files)
        counts = [records // SHARDS] * SHARDS
        compressions = {compression_of(path) for path in files}
        return _counts_and_checksum(files) == (counts, checksum) and compressions == {compression}

    tensorflow_name = "" if compression == "none" else compression.upper()
    variants: dict[str, Callable[[Path], object]] = {
        "baseline": lambda folder: recipes.batch(source, folder, SHARDS, records, tensorflow_name),
        "shard": partial(recipes.shard, source, shards=SHARDS),
        "writers": partial(recipes.writers, source, shards=SHARDS),
        "tuned": tuned,
        "command": command,
        "copy": copies.Fastest(source),
    }
    size = source.stat().st_size
    return Workload(variants, check, size / 1e6, "MB/s", size)


def examples(data: Path, count: int) -> Workload:
    images, labels = _digits(data)
    chosen = np.arange(count) % len(labels)
    images, labels = images[chosen], labels[chosen]

    def check(variant: str, files: list[Path]) -> bool:
        decoded = _decode(read_blocks(files[0]), images.shape[1:])
        return all(map(np.array_equal, decoded, (images, labels)))

    variants: dict[str, Callable[[Path], object]] = {
        "baseline": lambda folder: recipes.examples(images, labels, folder / "all"),
        "tuned": lambda folder: write_examples(folder / "all", {"image": images, "label": labels}),
    }
    return Workload(variants, check, count, "examples/s", images.nbytes)
