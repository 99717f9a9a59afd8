"""`records.dataset`, the code of `inspect --code`, and TFDS read the same examples."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pack_support import packed, picture, put, saved
from support import ROOT
from tfdyno import records
from tfdyno.util.errors import TfdynoError

LEAST = -(2**63)


def run_code(tfdyno, *inputs):
    names = {"__name__": "__main__"}
    code = tfdyno("inspect", *inputs, "--code").out
    assert "tfdyno" not in code.replace(str(Path.cwd()), "").replace(str(ROOT), "")
    exec(compile(code, put("printed.py", code.encode()).absolute(), "exec"), names)
    tfdyno("--version")  # takes what the code printed
    return names


def as_lists(dataset, key):
    examples = ({n: v.numpy() for n, v in example.items()} for example in dataset)
    return sorted(
        ({n: np.asarray(v, object).tolist() for n, v in e.items()} for e in examples),
        key=lambda e: e[key],
    )


def from_tfds(folder):
    import tensorflow_datasets as tfds

    return tfds.builder_from_directory(str(folder))


def test_images_three_ways(tf, tfdyno):
    wide = Image.new("RGB", (90, 30), "red")
    wide.paste("blue", (30, 0, 60, 30))
    put("in/train/ünï/wide.png", saved(wide, "PNG"))
    put("in/train/a b/grey.jpg", saved(picture().convert("L"), "JPEG"))
    put("in/train/a b/alpha.png", saved(picture().convert("RGBA"), "PNG"))
    put("in/val/ünï/moving.jpg", saved(picture(size=(1, 9)), "GIF"))
    packed(tfdyno, "in", "--shards", 2)

    builder, printed = from_tfds("out"), run_code(tfdyno, "out")
    assert builder.info.features["label"].names == ["a b", "ünï"]
    ours = as_lists(records.dataset("out"), "path")
    assert ours == as_lists(printed["dataset"], "path")
    assert ours == as_lists(builder.as_dataset(split="train"), "path")
    assert ours[2] == {
        "image": np.asarray(wide).tolist(),
        "label": 1,
        "path": "train/ünï/wide.png".encode(),
    }

    train = records.dataset("out", "train", size=(10, 8))
    assert train.element_spec["image"] == tf.TensorSpec((10, 8, 3), tf.uint8) and len(train) == 3
    (batch,) = train.batch(3)
    assert (batch["image"][batch["label"] == 1].numpy() == (0, 0, 255)).all()  # the middle
    assert next(iter(records.dataset("out", "val", size=5)))["image"].shape == (5, 5, 3)
    with pytest.raises(ValueError, match=r"no split 'test'\. It has: train, validation"):
        records.dataset("out", "test")
    with pytest.raises(ValueError, match="height and a width"):
        records.dataset("out", size=(224, 224, 3))


@pytest.mark.parametrize("lists", [{}, {"tags": ["a", "b"], "trace": [1 / 3]}])
def test_a_table_three_ways(tf, tfdyno, lists):
    odd = 'it\'s "a/b"\n\\ {x}'
    rows = [
        {"n": 0, odd: "x", "at": 1700000000.125, "pair": [0.5, 1], "gap": 0, "y": "b", **lists},
        {"n": 1, odd: "é", "at": 0.1, "pair": [2, 3], "y": "a"},
    ]
    packed(tfdyno, put("t.jsonl", "\n".join(map(json.dumps, rows)).encode()), "--label", "y")
    ours = as_lists(records.dataset("out"), "n")
    assert ours == as_lists(run_code(tfdyno, "out")["dataset"], "n")
    assert ours == as_lists(from_tfds("out").as_dataset(split="train"), "n")
    assert from_tfds("out").info.features["y"].names == ["a", "b"]
    assert ours[1] == {**rows[1], odd: "é".encode(), "gap": LEAST, "y": 0, **{n: [] for n in lists}}
    assert (ours[0]["at"], ours[0]["gap"]) == (1700000000.125, 0)


def test_only_train_is_shuffled_and_anew_in_each_epoch(tf, tmp_path):
    for split in ("train", "test"):
        records.write_examples(tmp_path / f"{split}.tfrecord", {"n": range(100)})
    records.write_examples(tmp_path / "holdout.tfrecord", {"n": [100]})
    train, test = (records.dataset(tmp_path, split).batch(200) for split in ("train", "test"))
    first, second, tested = (next(iter(d))["n"].numpy().tolist() for d in (train, train, test))
    assert first != second and sorted(first) == sorted(second) == tested


def test_the_code_fits_records_that_are_not_ours(tf, tfdyno):
    image = saved(picture(), "JPEG")
    first = {"image/encoded": [image], "id": [1], "box": [[0.5] * 4], "w": [[1, 2]], "odd": [1]}
    records.write_examples("a.tfrecord.gz", first | {"rare": [[3, 4]]})
    records.write_examples("b.tfrecord", first | {"id": [2], "w": [[3]], "odd": ["text"]})
    assert (
        "# odd is left out: it is bytes and int64."
        in tfdyno("inspect", "*.tfrecord*", "--code").out
    )
    examples = as_lists(run_code(tfdyno, "*.tfrecord*")["load"](size=(2, 4)), "id")
    assert [np.shape(example.pop("image/encoded")) for example in examples] == [(2, 4, 3)] * 2
    assert examples == [
        {"id": 1, "box": [0.5] * 4, "w": [1, 2], "rare": [3, 4]},
        {"id": 2, "box": [0.5] * 4, "w": [3], "rare": [LEAST, LEAST]},
    ]


def test_a_mask_is_not_averaged_and_a_lost_feature_is_told(tf, tmp_path):
    mask = saved(Image.fromarray(np.eye(9, dtype=np.uint8) * 15), "PNG")
    records.write_examples(tmp_path / "a", {"image/mask": [mask], "odd": [1]})
    records.write_examples(tmp_path / "b", {"image/mask": [mask], "odd": [0.5]})
    with pytest.warns(UserWarning, match="odd is left out"):
        example, _ = records.dataset(tmp_path, size=4)
    assert np.unique(example["image/mask"]).tolist() == [0, 15]


def test_the_code_reads_real_files_of_other_programs(tf, tfdyno, outside_data):
    for path in (outside_data / "tfrecords").iterdir():
        count = sum(1 for _ in run_code(tfdyno, path)["dataset"])
        assert count == sum(1 for _ in records.read(path)), path


def test_sequences_and_opaque_records(tf, tfdyno):
    sequence = tf.train.SequenceExample()
    sequence.context.feature["id"].int64_list.value.append(7)
    for name, steps in {"id": [[1], [2]], "ragged": [[1, 2], [3]]}.items():
        for step in steps:
            sequence.feature_lists.feature_list[name].feature.add().int64_list.value.extend(step)
    records.write("sequence", [sequence.SerializeToString()])
    (found,) = run_code(tfdyno, "sequence")["dataset"]
    assert (found["id"], found["id_list"].numpy().tolist()) == (7, [1, 2])
    assert found["ragged"].to_list() == [[1, 2], [3]]
    records.write("opaque", [b"not an Example"])
    assert list(run_code(tfdyno, "opaque")["dataset"].as_numpy_iterator()) == [b"not an Example"]


def test_what_a_release_stored_opens(tf):
    raw = as_lists(records.dataset(ROOT / "tests/stored/shards-format-1", "test"), "image")
    assert raw == as_lists(
        from_tfds(ROOT / "tests/stored/shards-format-1").as_dataset("test"), "image"
    )
    examples = as_lists(records.dataset(ROOT / "tests/stored/pack-format-1"), "path")
    assert [(e["path"], e["label"], e["age"], e["taken"]) for e in examples] == [
        (b"a.png", 1, 3, 1700000000.25),
        (b"b.png", 0, LEAST, 0.5),
    ]
    assert examples[0]["image"] == [[[255, 0, 0]] * 2]


def test_a_missing_shard_is_an_error_and_tensorflow_is_not_imported(tfdyno):
    packed(tfdyno, put("t.csv", b"x\n1\n2\n3\n"), "--shards", 3)
    code = "import sys, tfdyno; tfdyno.records.dataset; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    Path("out/data-train.tfrecord-00001-of-00003").unlink()
    with pytest.raises(TfdynoError, match="00001-of-00003 is missing"):
        records.dataset("out")


def test_a_small_sample_is_taken_from_every_file(tfdyno, tmp_path):
    for number in range(130):
        name = "rare" if number == 1 else "usual"
        records.write_examples(tmp_path / f"part-{number}", {name: np.arange(2)})
    assert "rare" in tfdyno("inspect", tmp_path / "part-*", "--code", "--sample", "1").out
