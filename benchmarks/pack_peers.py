"""The peers of benchmarks/pack.py: `pack_peers.py NAME SOURCE OUTPUT SIDE` prints its seconds.

Each function imports its library, and returns the work to time. A side of 0 means no resizing.
"""

import csv
import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

Work = Callable[[], object]


def labelled(source: Path) -> list[tuple[Path, int]]:
    classes = enumerate(sorted(source.iterdir()))
    return [(path, label) for label, folder in classes for path in sorted(folder.iterdir())]


def _example(tf: Any, values: dict[str, Any]) -> bytes:
    def feature(value: Any) -> Any:
        if isinstance(value, bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
        if isinstance(value, float):
            return tf.train.Feature(float_list=tf.train.FloatList(value=[value]))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))

    features = tf.train.Features(feature={name: feature(v) for name, v in values.items()})
    return tf.train.Example(features=features).SerializeToString()


def _write(tf: Any, output: Path, examples: Iterator[dict[str, Any]]) -> None:
    with tf.io.TFRecordWriter(str(output / "all.tfrecord")) as writer:
        for values in examples:
            writer.write(_example(tf, values))


def _shrunk(tf: Any, image: Any, side: int, antialias: bool) -> Any:
    size = [round(length * side / min(image.shape[:2])) for length in image.shape[:2]]
    return tf.cast(tf.image.resize(image, size, antialias=antialias), tf.uint8)


def tutorial(source: Path, output: Path, side: int, antialias: bool = False) -> Work:
    """Decodes each image once, for its shape and for any resizing."""
    import tensorflow as tf

    def examples() -> Iterator[dict[str, Any]]:
        for path, label in labelled(source):
            image = tf.io.decode_jpeg(content := path.read_bytes())
            if side:
                image = _shrunk(tf, image, side, antialias)
                content = tf.io.encode_jpeg(image, quality=90).numpy()
            shape = dict(zip(("height", "width", "depth"), image.shape, strict=True))
            yield shape | {"label": label, "image_raw": content}

    tf.constant(0)
    return partial(_write, tf, output, examples())


def rows(source: Path, output: Path, side: int) -> Work:
    import pyarrow.parquet
    import tensorflow as tf

    def examples() -> Iterator[dict[str, Any]]:
        if source.suffix == ".parquet":
            for batch in pyarrow.parquet.ParquetFile(source).iter_batches():
                yield from batch.to_pylist()
            return
        with source.open(newline="") as file:
            for row in csv.DictReader(file):
                yield {name: (float if name[0] == "x" else int)(cell) for name, cell in row.items()}

    return partial(_write, tf, output, examples())


def image_folder(source: Path, output: Path, side: int) -> Work:
    """TFDS's ImageFolder writes nothing, so this is one pass that decodes, and perhaps resizes."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    def work() -> None:
        images = tfds.ImageFolder(output).as_dataset(split="train").map(lambda e: e["image"])
        if side:
            resize = partial(tf.image.resize, size=(side, 4 * side), preserve_aspect_ratio=True)
            images = images.map(resize, num_parallel_calls=tf.data.AUTOTUNE)
        images.reduce(0, lambda count, image: count + 1)

    (output / "train").symlink_to(source)
    tf.constant(0)
    return work


def _for_litdata(side: int, example: tuple[Path, int]) -> dict[str, object]:
    from PIL import Image

    content = example[0].read_bytes()
    image = Image.open(io.BytesIO(content))
    size = (
        round(image.width * side / min(image.size)),
        round(image.height * side / min(image.size)),
    )
    image.draft(None, size if side else (1, 1))
    image.load()
    if side:
        image.resize(size, Image.Resampling.BILINEAR).save(file := io.BytesIO(), "JPEG", quality=90)
        content = file.getvalue()
    return {"image": content, "label": example[1]}


def litdata(source: Path, output: Path, side: int) -> Work:
    """It checks nothing by itself, so Pillow's fastest decoding does that."""
    from litdata import optimize

    convert, cores = partial(_for_litdata, side), os.cpu_count()
    return lambda: optimize(
        convert, labelled(source), output_dir=str(output), num_workers=cores, chunk_bytes="128MB",
        start_method="fork",
    )  # fmt: skip


def img2dataset(source: Path, output: Path, side: int) -> Work:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    from img2dataset import download

    def work() -> None:
        files = labelled(source)
        (listed := output / "files.txt").write_text("".join(f"{p.as_uri()}\n" for p, _ in files))
        download(
            str(listed),
            image_size=side or 1,
            output_folder=str(output / "shards"),
            processes_count=os.cpu_count(),
            thread_count=4,
            resize_mode="keep_ratio" if side else "no",
            encode_quality=90,
            skip_reencode=True,
            output_format="webdataset",
            number_sample_per_shard=len(files) // 4,
        )

    return work


if __name__ == "__main__":
    peers: dict[str, Callable[[Path, Path, int], Work]] = {
        peer.__name__: peer for peer in (tutorial, rows, image_folder, litdata, img2dataset)
    }
    peers["tutorial_antialiased"] = partial(tutorial, antialias=True)
    name, source, output, side = sys.argv[1:]
    Path(output).mkdir()
    work = peers[name](Path(source), Path(output), int(side))
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
