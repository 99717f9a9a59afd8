"""A folder in gives a folder out."""

import json
import shutil

import pytest

from records_support import flipped, make, payloads
from support import ROOT, contents
from tfdyno.records import groups, read


@pytest.fixture
def toy(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/shards-format-1", tmp_path / "toy")
    (folder / "LICENSE").write_text("credit")
    return folder


def examples(folder):
    import tensorflow_datasets as tfds

    builder = tfds.builder_from_directory(str(folder))
    return {
        name: sorted((e["image"].tobytes(), e["label"]) for e in data.as_numpy_iterator())
        for name, data in builder.as_dataset().items()
    }, {split.num_shards for split in builder.info.splits.values()}


def test_tfds_opens_what_split_and_reshard_make(tf, tfdyno, toy, tmp_path):
    assert tfdyno("split", toy, "--output", "new", "--shards", 7, "--shuffle").err == ""
    assert examples(tmp_path / "new") == (examples(toy)[0], {7})
    assert (tmp_path / "new/LICENSE").read_text() == "credit"

    task = groups.Task.find(str(toy), "unused", 3, 2, None, False, 0)
    for number in range(2):
        groups.reshard_group(task, number, tmp_path / f"jobs/{number}")
    groups.join(task, sorted(tmp_path.glob("jobs/*")), tmp_path / "joined")
    assert examples(tmp_path / "joined") == (examples(toy)[0], {3})


def test_a_tfds_folder_is_replaced_whole_or_not_at_all(tfdyno, toy, tmp_path):
    split = ("split", toy, "--output", "new", "--shards")
    tfdyno(*split, 3)
    assert "--force" in tfdyno(*split, 1, status=2).err
    tfdyno(*split, 1, "--force")
    before = contents(tmp_path / "new")
    assert len([name for name in before if "tfrecord" in name]) == 2
    assert (
        "is an input"
        in tfdyno("split", toy, "--output", toy, "--shards", 1, "--force", status=2).err
    )
    assert "TFDS cannot read" in tfdyno(*split, 2, "--compression", "gzip", status=2).err
    for shard in toy.glob("*-test.*"):
        shard.write_bytes(b"")
    assert "promises" in tfdyno(*split, 2, "--force", status=1).err
    shard.unlink()
    assert "is missing" in tfdyno(*split, 2, "--force", status=1).err
    assert contents(tmp_path / "new") == before
    next(toy.glob("*-test.*")).unlink()
    part = ("split", toy, "--output", "part", "--shards", 1)
    assert "test has no files" in tfdyno(*part, status=1).err
    tfdyno(*part, "--partial")
    tfdyno("verify", "part")


def test_salvage_of_a_folder(tfdyno, tmp_path):
    records = payloads(9)
    paths = [make(tmp_path / f"d/x-{n}-of-4", records, "gzip" if n else "none") for n in range(3)]
    paths[0].write_bytes(flipped(paths[0].read_bytes(), 0))
    paths[2].write_bytes(b"junk")
    said = tfdyno("salvage", "d", "--output", "saved", status=1).out
    assert [line[:10] for line in said.splitlines()[:-1]] == [f"d/x-{n}-of-4" for n in (0, 2, 3)]
    saved = [list(read(tmp_path / "saved" / path.name)) for path in paths]
    assert saved == [records[1:], records, []]
    assert json.loads(tfdyno("verify", "saved", "--json", status=1).out)[1]["compression"] == "gzip"
    assert "is an input" in tfdyno("salvage", "d", "--output", "d", "--force", status=2).err
