"""The unified diff, which the real `git apply` must take."""

import json
import subprocess

import pytest

from tfdyno.cli import patch_file
from tfdyno.explain.observations import Edits
from tfdyno.explain.patch import Patch
from tfdyno.probe import splices
from tfdyno.probe.losses import differing
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.files import digest

BEFORE = "import keras\n\n# größer\nsize = 'é' and 1  # why\n\x0c\nlast = 2\n"
AFTER = (
    "import keras\nimport tensorflow as tf\n\n# größer\nsize = tf.ones(1)  # why\n\x0c\nlast = 2\n"
)


def edits_of(name):
    value = next(s.value for s in splices.tree_of(name).body if "size" in splices.text_of(name, s))
    edits = (splices.replaced(name, value, "tf.ones(1)"),)
    return Edits(edits, digest(splices.applied(edits)))


def apply(patch):
    subprocess.run(["git", "apply"], input=patch.diff, cwd=patch.folder, check=True)


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.rstrip("\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
@pytest.mark.parametrize("start", ["repo", "repo/my wörk", "elsewhere"])
def test_it_applies_and_keeps_all_else(tmp_path, monkeypatch, saved, start):
    for folder in ("repo/my wörk", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    (script := tmp_path / "repo/my wörk/a b.py").write_bytes(saved(BEFORE))
    monkeypatch.chdir(tmp_path / start)
    patch = Patch.of(edits_of(str(script)))
    assert script.read_bytes() == saved(BEFORE)
    assert patch.folder == (script.parent if start == "elsewhere" else tmp_path / start)
    apply(patch)
    assert script.read_bytes() == saved(AFTER)


@pytest.mark.parametrize("indent", [1, 2])
def test_a_notebook_keeps_its_layout_and_its_magic(tmp_path, monkeypatch, indent):
    def saved(*lines):
        cell = {"cell_type": "code", "source": ["%matplotlib inline\n", "import keras\n", *lines]}
        return json.dumps(
            {"cells": [{"cell_type": "markdown", "source": "é"}, cell]}, indent=indent
        )

    monkeypatch.chdir(tmp_path)
    (notebook := tmp_path / "a.ipynb").write_text(saved("size = 1"))
    apply(Patch.of(edits_of(f"{notebook} cell 2")))
    assert notebook.read_text() == saved("import tensorflow as tf\n", "size = tf.ones(1)")


@pytest.mark.parametrize(
    "line, count",
    [
        ("import os, numpy as np, tensorflow as tf, sys", 1),
        ("import os; import tensorflow as tf", 1),
        ("import tensorflow as tfl", 2),
    ],
)
def test_tensorflow_is_imported_only_where_it_is_missing(tmp_path, line, count):
    (script := tmp_path / "a.py").write_text(f"{line}\nsize = 1\n")
    (text,) = splices.applied(edits_of(str(script)).splices).values()
    assert text.count("tensorflow as tf") == count


def test_only_what_was_measured_becomes_a_patch(tmp_path):
    (script := tmp_path / "a.py").write_text(BEFORE)
    with pytest.raises(TfdynoError, match="edited meanwhile"):
        Patch.of(Edits(edits_of(str(script)).splices, "another digest"))


@pytest.mark.parametrize("name", ["train.py", "folder", "link", "absent/a.patch"])
def test_a_file_of_the_users_is_not_replaced(tmp_path, name):
    (tmp_path / "train.py").write_text(BEFORE), (tmp_path / "folder").mkdir()
    (tmp_path / "empty").touch(), (tmp_path / "link").symlink_to("empty")
    patch_file.require_free(tmp_path / "empty", tmp_path)
    with pytest.raises(BadRequest, match="--patch"):
        patch_file.require_free(tmp_path / name, tmp_path)


def test_the_early_loss_may_differ_by_what_the_order_of_examples_explains():
    def means(each):
        return [(count, sum(each[:count]) / count) for count in range(1, len(each) + 1)]

    steady, noisy = means([2.0] * 32), means([1.0, 3.0] * 16)
    assert not differing(steady, means([2.05] * 20))
    assert differing(steady, means([2.4] * 32)) == pytest.approx((2, 2.4))
    assert not differing(noisy, means([2.4] * 32))
    assert differing(noisy, means([5.0] * 32)) and differing(steady, [(8, 3.0)])
    assert differing(steady, means([float("nan")] * 32))
