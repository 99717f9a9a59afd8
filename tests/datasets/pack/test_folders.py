"""`tfdyno pack` on folders of images, and its output."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pack_support import contents, packed, picture, put, read, saved
from support import ROOT

COMMAND = [sys.executable, "-m", "tfdyno", "pack"]


def classes(root="in", names=("cat", "dog"), each=3):
    for name in names:
        for number in range(each):
            put(f"{root}/{name}/{number}.png")


def labels(split="train", folder="out"):
    return {e["path"][0].decode(errors="replace"): e["label"][0] for e in read(folder, split)}


def test_a_folder_as_people_have_it(tfdyno):
    good = ["b/IMG 1.JPG", "b/2020/june/é.Png", "b/download", "Zebra/1.jpeg", "10/x.png", "9/x.png"]
    for path in [*good, "cafe\u0301/1.png", os.fsdecode(b"b/\xff.png"), "../elsewhere/1.png"]:
        put(f"in/{path}")
    litter = [".DS_Store", "b/._IMG 1.JPG", "__MACOSX/b/1.png", "b/.ipynb_checkpoints/1.png"]
    for path in [*litter, "b/Thumbs.db"]:
        put(f"in/{path}")
    put("in/b/notes.txt", b"text"), put("in/annotations/1.xml", b"<a/>"), os.mkfifo("in/b/pipe")
    Path("in/linked").symlink_to("../elsewhere")
    for name, target in {
        "up": "..",
        "out": "../..",
        "self": "self",
        "same.png": "download",
    }.items():
        Path("in/b", name).symlink_to(target)

    result = packed(tfdyno, "in")
    assert result["classes"] == ["10", "9", "Zebra", "b", "café", "linked"]
    assert labels() == {
        "10/x.png": 0,
        "9/x.png": 1,
        "Zebra/1.jpeg": 2,
        **dict.fromkeys([*good[:3], "b/same.png", "b/\ufffd.png"], 3),
        "cafe\u0301/1.png": 4,
        "linked/1.png": 5,
    }
    assert result["passed_over"] == 12
    for example in read("out"):
        assert example["image"] == [Path("in", os.fsdecode(example["path"][0])).read_bytes()]
    assert Path("out/label.labels.txt").read_text().split() == result["classes"]


@pytest.mark.parametrize(
    "folders",
    [
        ("train", "val", "test"),
        ("Train", "VALID", "Test"),
        ("data/train", "data/validation", "data/test"),
        ("seg_train/seg_train", "seg_val/seg_val", "seg_test/seg_test"),
    ],
)
def test_the_users_splits_are_kept_with_the_same_classes(tfdyno, folders):
    for folder, names in zip(folders, (["b", "c"], ["C"], ["a", "c"]), strict=True):
        classes(f"in/{folder}", names, each=1)
    result = packed(tfdyno, "in")
    assert result["classes"] == ["a", "b", "c"]
    found = [sorted(labels(split).values()) for split in ("train", "validation", "test")]
    assert found == [[1, 2], [2], [0, 2]]
    assert "train has no example of these classes: a" in result["notes"]


@pytest.mark.parametrize("names", [("bus", "car", "train"), ("freight train", "test tube")])
def test_a_class_may_be_called_train(tfdyno, names):
    classes(names=[f"{name}/old" for name in names])
    assert packed(tfdyno, "in")["classes"] == list(names)


@pytest.mark.parametrize(
    ("folders", "counts"),
    [
        (["train/cat", "train/dog", "test1"], {"train": 2, "test": 1}),
        (["train/cat", "train/dog", "unlabeled"], {"train": 2}),
        (["train/cat", "train/dog", "holdout/cat"], {"train": 2}),
        (["train_images/cat", "train_images/dog", "test/cat"], {"train": 2, "test": 1}),
        (["cat/train", "dog/Train", "dog/test"], {"train": 2, "test": 1}),
    ],
)
def test_the_classes_are_found_in_less_usual_layouts(tfdyno, folders, counts):
    classes(names=folders, each=1)
    result = packed(tfdyno, "in")
    assert result["classes"] == ["cat", "dog"]
    assert {name: split["examples"] for name, split in result["splits"].items()} == counts


def test_what_lies_beside_the_splits_or_classes_is_named(tfdyno):
    classes("in/train"), put("in/test/1.png"), put("in/preview.png"), put("in/predict/1.png")
    notes = " ".join(packed(tfdyno, "in")["notes"])
    assert all(word in notes for word in ("preview.png", "predict is not a split", "are -1"))
    assert len(labels()) == 6 and labels("test") == {"test/1.png": -1}


def test_fractions_divide_only_train_and_copies_in_the_users_splits_are_named(tfdyno):
    classes("in/train", each=5), classes("in/test", each=1)
    shutil.copy("in/train/cat/0.png", "in/test/cat/copy.png")
    said = tfdyno("pack", "in", "--output", "out", "--fractions", ".8,.1,.1", status=2)
    assert "has a test split of its own" in said.err
    result = packed(tfdyno, "in", "--fractions", ".8,.2")
    assert [split["examples"] for split in result["splits"].values()] == [8, 2, 3]
    assert "such as train/cat/0.png and test/cat/copy.png" in result["notes"][0]


def test_every_bad_file_is_listed_and_only_good_ones_are_split(tfdyno, tmp_path):
    classes(each=10)
    put("in/cat/empty.jpg", b""), put("in/dog/cut\x1b.jpg", saved(picture(), "JPEG")[:-50])
    Path("in/dog/gone.jpg").symlink_to("nowhere")
    errors = tfdyno("pack", "in", "--output", "new/out", status=1).err.splitlines()
    bad = ["cat/empty.jpg", "dog/cut\\x1b.jpg", "dog/gone.jpg"]
    assert [line.partition(":")[0] for line in errors] == [*bad, "error"]
    assert [path.name for path in tmp_path.iterdir()] == ["in"]

    said = tfdyno("pack", "in", "--output", "out", "--skip-bad", "--fractions", ".8,.1,.1").out
    assert [line.split() for line in said.splitlines()[:4]] == [
        ["class", "train", "validation", "test"],
        ["cat", "8", "1", "1"],
        ["dog", "8", "1", "1"],
        ["all", "16", "2", "2"],
    ]
    assert [line.split("\t")[0] for line in Path("out/skipped.txt").read_text().splitlines()] == bad
    tfdyno("verify", "out")
    tfdyno("split", "out", "--output", "again", "--shards", 2)
    assert tfdyno("digest", "out").out == tfdyno("digest", "again").out


def test_identical_files_land_in_one_split(tfdyno):
    for number in range(30):
        put(f"in/{'ab'[number % 2]}/{number}.png", saved(picture(number // 3), "PNG"))
    packed(tfdyno, "in", "--fractions", ".6,.2,.2")
    seen = [{e["image"][0] for e in read("out", s)} for s in ("train", "validation", "test")]
    assert list(map(len, seen)) == [6, 2, 2]


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_cores(tfdyno):
    classes(each=40)
    options = ["--shards", "4", "--fractions", ".9,.1", "--resize", "16"]
    packed(tfdyno, "in", *options)
    shutil.copytree("in", "copy")
    subprocess.run(
        [*COMMAND, "copy", "--output", "copy/deep/out", *options],
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1]),
        check=True,
    )
    assert contents("out") == contents("copy/deep/out")
    order = list(labels().values())
    assert all(len(set(order[first : first + 18])) == 2 for first in range(0, 72, 18))
    packed(tfdyno, "in", *options, "--seed", 1, output="other")
    assert labels("validation").keys() != labels("validation", "other").keys()


def test_shards_by_size_and_by_number(tfdyno):
    classes(each=10)
    packed(tfdyno, "in", "--size", "2kB")
    sizes = [path.stat().st_size for path in sorted(Path("out").glob("*.tfrecord-*"))]
    assert len(read("out")) == 20 and 1000 < min(sizes[:-1]) <= max(sizes) <= 2000
    packed(tfdyno, "in", "--shards", 4, "--fractions", ".9,.1", "--force")
    splits = json.loads(Path("out/dataset_info.json").read_text())["splits"]
    assert [split["shardLengths"] for split in splits] == [[5, 5, 4, 4], [1, 1]]
    assert len(list(Path("out").glob("*.tfrecord-*"))) == 6


def test_force_replaces_only_what_pack_wrote(tfdyno):
    classes(), put("in/cat/bad.png", b"")
    packed(tfdyno, "in", "--skip-bad")
    put("out/mine.txt", b"mine")
    before = contents("out")
    assert "--force" in tfdyno("pack", "in", "--output", "out", "--skip-bad", status=2).err
    tfdyno("pack", "in", "--output", "out", "--force", status=1)
    assert contents("out") == before
    Path("in/cat/bad.png").unlink()
    packed(tfdyno, "in", "--force")
    assert contents("out").keys() == before.keys() - {"skipped.txt"}

    theirs = contents(shutil.copytree(ROOT / "tests/stored/shards-format-1", "theirs"))
    said = tfdyno("pack", "in", "--output", "theirs", "--force", status=2)
    assert "not written by pack" in said.err and contents("theirs") == theirs


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_output_and_no_process(tfdyno, tmp_path, ending):
    original = put("large.png", saved(picture(size=(1000, 1000)), "PNG"))
    Path("in/a").mkdir(parents=True)
    for number in range(300):
        os.link(original, f"in/a/{number}.png")
    process = psutil.Popen([*COMMAND, "in", "--output", "out", "--resize", "900"])
    while not any(tmp_path.glob(".tfdyno-partial-*/new/temporary/*")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = process.children()
    process.send_signal(ending)
    process.wait()
    while any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers):
        time.sleep(0.01)
    assert workers and not Path("out").exists()
    classes("few")
    packed(tfdyno, "few")
    assert not any(tmp_path.glob(".tfdyno-*"))


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ([], [], "not a file or folder"),
        (["1.png"], [], "no folders of them"),
        ([".hidden/1.png"], [], "has no images"),
        (["train/a/1.png", "val/a/1.png", "valid/a/1.png"], [], "val and valid are both"),
        (["a/1.png"], ["--label", "x"], "name a table's columns"),
        (["a/1.png"], ["--fractions", ".8,.1"], "add up to 0.9"),
        (["a/1.png"], ["--fractions", "1"], "train, validation"),
        (["a/1.png"], ["--output", "in/a/1.png"], "is not a folder"),
    ],
)
def test_a_bad_request_names_its_cause(tfdyno, files, options, message):
    for path in files:
        put(f"in/{path}")
    assert message in tfdyno("pack", "in", "--output", "out", *options, status=2).err
    assert not Path("out").exists()


def test_a_table_of_images(tfdyno):
    for name in ("a", "b", "e\u0301"):
        put(f"data/img/{name}.png")
    rows = [
        "File;Breed;path;age",
        "img/a;pug;x;3",
        " img\\b.png ; collie ;y;",
        "img/é.png;pug;z;0",
    ]
    put(
        "data/labels.csv",
        "\n".join([*rows, "img/gone.png;pug;;", "img/a.png;;;", ";pug;;"]).encode(),
    )
    options = ("--image", "file", "--label", "breed")
    errors = tfdyno("pack", "data/labels.csv", "--output", "out", *options, status=1).err
    assert all(
        s in errors for s in ("img/gone.png: is missing", "row 5: has no B", "row 6: names no")
    )
    assert packed(tfdyno, "data/labels.csv", *options, "--skip-bad")["classes"] == ["collie", "pug"]
    examples = sorted(read("out"), key=lambda example: example["path_"])
    assert [(e["label"], e.get("age")) for e in examples] == [([1], [3]), ([0], None), ([1], [0])]
    assert examples[1]["image"] == [Path("data/img/b.png").read_bytes()]
