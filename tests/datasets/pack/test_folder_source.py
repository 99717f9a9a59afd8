"""The workflow's source `folder`."""

import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pack_support import put, saved
from tfdyno.datasets import folder_source
from tfdyno.datasets.settings import DataSettings
from tfdyno.util.errors import BadRequest, TfdynoError

COLOURS = {"blue": (0, 0, 250), "red": (250, 0, 0)}


def source(root, splits=("",), each=5):
    for split in splits:
        for name, colour in COLOURS.items():
            for n in range(each):
                image = Image.new("RGB", (40 + n, 90), colour)
                put(root / split / name / f"{n}.jpg", saved(image, "JPEG") + split.encode())
    return DataSettings("folder", str(root), size=12)


@pytest.mark.parametrize(
    ("splits", "counts", "note"),
    [([""], (8, 2), "A fifth"), (["train", "val"], (10, 10), "serves as the test")],
)
def test_images_come_at_the_size_with_their_labels(tmp_path, splits, counts, note):
    data = folder_source.load(source(tmp_path, splits), seed=0)
    assert tuple(data.manifest().examples.values()) == counts and note in data.notes[1]
    for split in data.splits.values():
        assert split.images.shape[1:] == (12, 12, 3)
        expected = np.array(list(COLOURS.values()))[split.labels, None, None]
        assert np.abs(split.images - expected).max() < 8


def test_a_table_and_a_bad_image(tmp_path):
    settings = source(tmp_path)
    rows = [f"{name}/{n}.jpg,{name}" for name in COLOURS for n in range(6)]
    table = put(tmp_path / "t.csv", "\n".join(["f,c", *rows]).encode())
    settings = replace(settings, path=str(table), image="f", label="c")
    with pytest.raises(TfdynoError, match=r"blue/5.jpg is missing.*red/5.jpg.*data.skip_bad"):
        folder_source.load(settings, 0)
    data = folder_source.load(replace(settings, skip_bad=True), 0)
    assert data.manifest().examples == {"train": 8, "test": 2}
    with pytest.raises(BadRequest, match=r"set data\.image"):
        folder_source.stamp(replace(settings, image=None))


def test_the_stamp_follows_the_images_and_not_the_litter(tmp_path):
    settings = source(tmp_path)
    stamps = [folder_source.stamp(settings)]
    put(tmp_path / ".DS_Store")
    assert folder_source.stamp(settings) == stamps[0]
    (tmp_path / "blue/4.jpg").rename(tmp_path / "red/-1.jpg")
    stamps.append(folder_source.stamp(settings))
    os.utime(tmp_path / "red/1.jpg", (0, 0))
    assert len({*stamps, folder_source.stamp(settings)}) == 3
