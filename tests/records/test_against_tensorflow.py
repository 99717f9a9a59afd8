import hashlib
import os
import random
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from records_support import PACKERS, framed, make, payloads
from support import python, random_array
from tfdyno import records
from tfdyno.records.encoding import encode_batch
from tfdyno.records.reader import compression_of

TENSORFLOW_NAMES = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}
seeded = settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
LARGE = st.integers(0, 3 << 20).map(lambda size: random.Random(size).randbytes(size))
RECORD_LISTS = st.lists(st.one_of(*[st.binary(max_size=70)] * 9, LARGE), max_size=8)


def tensorflow_read(tf, path, compression):
    return list(
        tf.data.TFRecordDataset(str(path), TENSORFLOW_NAMES[compression]).as_numpy_iterator()
    )


@pytest.mark.parametrize("compression", PACKERS)
@seeded
@given(written=RECORD_LISTS)
def test_both_directions(tf, tmp_path, compression, written):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    assert records.write(ours, written, compression=compression) == len(written)
    with tf.io.TFRecordWriter(str(theirs), TENSORFLOW_NAMES[compression]) as writer:
        for payload in written:
            writer.write(payload)
    assert tensorflow_read(tf, ours, compression) == written
    assert list(records.read(theirs)) == written
    if compression == "none":
        assert ours.read_bytes() == theirs.read_bytes()
    else:  # one stream with a correct trailer, which TensorFlow does not check
        inflater = zlib.decompressobj(wbits=47)
        assert inflater.decompress(ours.read_bytes()) == framed(written)
        assert inflater.eof and not inflater.unused_data


@pytest.mark.parametrize("shape", [(1, 1), (10, 11), (28, 28, 1), (128, 128)])
def test_examples_parse_in_tensorflow_whatever_the_labels_width(tf, shape):
    labels = np.array([0, 127, 128, 255, 20_000, 2**40, 3])
    images = random_array((len(labels), *shape), np.uint8)
    blocks = encode_batch({"image": images, "label": labels})
    encoded = [bytes(p) for block in blocks for p in block.payloads()]
    kinds = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    parsed = tf.io.parse_example(encoded, kinds)
    assert parsed["image"].numpy().tolist() == [image.tobytes() for image in images]
    assert parsed["label"].numpy().tolist() == labels.tolist()


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_without_isal(tf, tmp_path, compression):
    code = """
import sys
sys.modules["isal"] = None  # so that importing it fails
from tfdyno import records

plain, packed, compression = sys.argv[1:]
records.write(packed, records.read(plain), compression=compression)
assert list(records.read(packed)) == list(records.read(plain))
"""
    written = [*payloads(50), bytes(3 << 20)]
    answer = python("-c", code, make(tmp_path / "plain", written), tmp_path / "a", compression)
    assert answer.returncode == 0, answer.stderr
    assert tensorflow_read(tf, tmp_path / "a", compression) == written


@pytest.mark.parametrize("length", [35_615, 40_056, 0x088B1F])
def test_a_length_that_spells_a_magic_number_is_still_plain(tmp_path, length):
    path = make(tmp_path / "a.gz", [bytes(length)])
    assert (compression_of(path), list(records.read(path))) == ("none", [bytes(length)])


@pytest.mark.parametrize("compression", PACKERS)
def test_streams_joined_by_cat(tmp_path, any_block_size, compression):
    parts = [payloads(9, 1), [], payloads(3, 2, 300_000), [], []]
    (tmp_path / "a").write_bytes(b"".join(PACKERS[compression](framed(part)) for part in parts))
    assert list(records.read(tmp_path / "a")) == parts[0] + parts[2]


def test_write_replaces_only_when_complete(tmp_path):
    path = make(tmp_path / "a", [b"old"])
    with pytest.raises(TypeError):
        records.write(path, [b"new", 7])
    records.write(path, (bytearray(payload + b"er") for payload in records.read(path)))
    assert list(records.read(path)) == [b"older"] and os.listdir(tmp_path) == ["a"]  # noqa: PTH208


def test_never_imports_tensorflow():
    code = (
        "import sys, tfdyno.cli, tfdyno.records.inspection, tfdyno.records.salvage;"
        "print('tensorflow' in sys.modules, 'snakemake' in sys.modules)"
    )
    assert python("-c", code).stdout == "False False\n"


def test_files_from_other_programs_match_their_listed_digests(outside_data):
    table = [
        line.split("|")[1:-1] for line in (outside_data / "README.md").read_text().splitlines()
    ]
    listed = {row[0].strip(): [cell.strip() for cell in row[3:]] for row in table if len(row) == 7}
    files = sorted((outside_data / "tfrecords").iterdir())
    assert files
    for path in files:
        compression, count, size, digest = listed[path.name]
        content = list(records.read(path))
        assert compression.startswith(compression_of(path))
        assert (str(len(content)), f"{sum(map(len, content)):,}") == (count, size)
        assert hashlib.sha256(b"".join(content)).hexdigest().startswith(digest)
