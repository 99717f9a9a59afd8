"""Makes sources for `pack`, and reads its output back."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

from tfdyno import records
from tfdyno.records import example


def picture(number=0, size=(48, 32)):
    """A smooth picture that differs for each number, and under every turn or flip."""
    across, down = np.meshgrid(np.linspace(0, 1, size[0]), np.linspace(0, 1, size[1]))
    channels = (250 * across, 250 * down, np.full_like(down, number * 7 % 256))
    return Image.fromarray(np.stack(channels, axis=-1).astype(np.uint8))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def put(path, content=None):
    """Writes `content`, or a PNG file that no other path gets."""
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(saved(picture(), "PNG") + bytes(path) if content is None else content)
    return path


def read(folder, split="train"):
    """Each example as a dict of lists, in the order of the shards."""
    files = sorted(Path(folder).glob(f"data-{split}.tfrecord-*"))
    parsed = (example.parse(payload) for file in files for payload in records.read(file))
    return [
        {name: list(example.values_of(f)[1]) for name, f in example.features_of(one).items()}
        for one in parsed
    ]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def packed(tfdyno, source, *options, output="out"):
    return json.loads(tfdyno("pack", source, "--output", output, "--json", *options).out)
