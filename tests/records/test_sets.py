"""Folders that hold several splits or sets, and the counts that their metadata promises."""

import json
import shlex
import shutil

import pytest

from records_support import framed, make, payloads
from support import ROOT
from tfdyno.records import read

RECORDS = payloads(12)
POURING = [
    "split {} --output out --shards 2",
    "merge {} --output out",
    "reshard --no-conda --directory out --set reshard.files={}",
]


@pytest.fixture
def data_set(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/shards-format-1", tmp_path / "toy")


def write_set(folder, name, total, records=RECORDS):
    for n in range(total):
        make(folder / f"{name}.tfrecord-{n:05}-of-{total:05}", records[n::total])


@pytest.mark.parametrize(
    "command, source", [(POURING[1], "toy"), *((command, "toy/*.tfrecord*") for command in POURING)]
)
def test_splits_are_not_poured_together(tfdyno, data_set, command, source):
    error = tfdyno(*command.format(source).split(), status=2).err
    assert all(f"toy/toy-{split}.tfrecord*" in error for split in ("train", "test"))
    assert not data_set.with_name("out").exists()


@pytest.mark.parametrize("metadata", ["dataset_info.json", "tfdyno.json"])
def test_the_glob_that_is_named_gives_one_split(tfdyno, data_set, tmp_path, metadata):
    (data_set / metadata).unlink()  # either one is enough
    folder = data_set.rename(tmp_path / "my [toy] set")
    error = tfdyno("merge", folder, "--output", "out", status=2).err
    glob = shlex.split(error.partition("at a time: ")[2].partition(", then")[0])[0]
    assert tfdyno("merge", glob, "--output", "out").err == ""
    split = "train" if "train" in glob else "test"
    shards = sorted(folder.glob(f"toy-{split}*"))
    assert (tmp_path / "out").read_bytes() == b"".join(path.read_bytes() for path in shards)


@pytest.mark.parametrize("command", POURING)
@pytest.mark.parametrize("other", ["x.tfrecord-*-of-00004", "x.tfrecord"])
def test_two_complete_sets_of_one_name_are_refused(tfdyno, tmp_path, command, other):
    write_set(tmp_path / "d", "x", 2)
    if "*" in other:
        write_set(tmp_path / "d", "x", 4)
    else:
        make(tmp_path / "d" / other, RECORDS)
    error = tfdyno(*command.format("d").split(), status=2).err
    assert "x.tfrecord-*-of-00002" in error and f"d/{other}" in error
    assert not (tmp_path / "out").exists()


def test_different_sets_are_pooled_and_named(tfdyno, tmp_path):
    records = payloads(36)
    write_set(tmp_path / "d", "cats", 2, records[:12])
    write_set(tmp_path / "d", "dogs", 3, records[12:24])
    write_set(tmp_path / "e", "dogs", 1, records[24:])
    note = tfdyno("merge", "d", "e", "--output", "out").err
    assert all(name in note for name in ("d/cats", "d/dogs", "e/dogs"))
    assert sorted(read(tmp_path / "out")) == sorted(records)


@pytest.mark.parametrize(
    "names",
    [
        ("train.tfrecord", "test.tfrecord"),
        ("TrainSet.tfrecord", "valid2.tfrecord"),
        ("train-0-of-1", "validation-0-of-1"),
        ("train/part-0", "val/part-0"),
    ],
)
def test_splits_are_known_by_their_names_also_in_a_shells_glob(tfdyno, tmp_path, names):
    files = [make(tmp_path / "d" / name, payloads(9, seed)) for seed, name in enumerate(names)]
    for source in (["d/**/*"], sorted(files)):
        assert "--mix-splits" in tfdyno("merge", *source, "--output", "out", status=2).err
    assert "18 records" in tfdyno("merge", *files, "--output", "out", "--mix-splits").out
    assert "records 18" in tfdyno("digest", *files).out


@pytest.mark.parametrize("change", [lambda records: records[:-1], lambda records: records * 2])
def test_a_shard_must_have_the_promised_count(tfdyno, data_set, change):
    assert "damaged" not in tfdyno("verify", data_set).err
    shard = data_set / "toy-train.tfrecord-00001-of-00002"
    shard.write_bytes(framed(change(list(read(shard)))))
    verdicts = json.loads(tfdyno("verify", data_set, "--json", status=1).out)
    assert [v["path"] for v in verdicts if not v["ok"]] == [str(shard)]
    for command in ("verify {}", "inspect {}", *POURING[:2]):
        answer = tfdyno(*command.format("toy/toy-train*").split(), status=1)
        assert "dataset_info.json promises" in answer.out + answer.err
    assert not data_set.with_name("out").exists()


def test_verify_misses_a_whole_split_only_when_given_the_folder(tfdyno, data_set):
    for shard in data_set.glob("toy-test*"):
        shard.unlink()
    assert "toy-test.tfrecord-00001-of-00002" in tfdyno("verify", data_set, status=1).out
    tfdyno("verify", "toy/toy-train*")


@pytest.mark.parametrize("content", ["", '{"splits": ['])
def test_damaged_metadata_is_a_fault(tfdyno, data_set, content):
    (data_set / "dataset_info.json").write_text(content)
    assert f"BAD  {data_set}/dataset_info.json" in tfdyno("verify", data_set, status=1).out
    assert "is damaged" in tfdyno("merge", "toy/toy-train*", "--output", "out", status=1).err
    tfdyno("head", data_set)


@pytest.mark.parametrize("content", ["[]", '{"splits": {"train": 3}}'])
def test_another_programs_metadata_stops_nothing(tfdyno, data_set, content):
    (data_set / "dataset_info.json").write_text(content)
    tfdyno("verify", data_set)
