"""Which files an input reads, in whatever way it opens them."""

import os
import sys
from pathlib import Path

import pytest

from tfdyno import records

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists open files")


@pytest.fixture
def read_by(tf):
    from tfdyno.explain.input.files import read_by

    return read_by


@pytest.mark.parametrize("way", ["read_file", "python", "records"])
def test_the_files_and_the_bytes_of_a_batch_are_found(tf, read_by, tmp_path, way):
    names = [str(tmp_path / f"{number}.data") for number in range(9)]
    for name in names:
        records.write(name, [os.urandom(50_000)] * (20 if way == "records" else 1))
    (tmp_path / "notes.txt").write_text("unread")

    def in_python(name):
        return len(Path(name.decode()).read_bytes())

    paths = tf.data.Dataset.from_tensor_slices(names)
    dataset = {
        "read_file": lambda: paths.map(tf.io.read_file),
        "python": lambda: paths.map(lambda name: tf.numpy_function(in_python, [name], tf.int64)),
        "records": lambda: tf.data.TFRecordDataset(names),
    }[way]()
    found, bytes_each = read_by(dataset.repeat().batch(4))
    assert found == names and bytes_each == pytest.approx(200_000, rel=0.2)


def test_tfdynos_stand_in_for_a_cache_file_is_none_of_the_users(bench_of, read_by):
    bench = bench_of(
        "def dataset():\n    return D.range(999).map(lambda i: tf.fill([99], i)).cache('c')"
    )
    assert read_by(bench.last.dataset)[0] == []


def test_data_in_memory_reads_none(tf, read_by, tmp_path):
    (held := tmp_path / "settings.json").write_text("{}")
    with held.open():
        assert read_by(tf.data.Dataset.range(9).batch(3)) == ([], 0)
