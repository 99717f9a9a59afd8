import json

import pytest

from records_support import framed, hadoop_snappy, payloads
from tfdyno.records import DamagedFile, read

RECORDS = payloads(200)
PACKED = hadoop_snappy(framed(RECORDS), block=1000, chunk=300)


def test_blocks_of_several_chunks_are_read_and_written_uncompressed(tfdyno, tmp_path):
    (tmp_path / "part-0").write_bytes(PACKED + bytes(4) + PACKED)
    (tmp_path / "part-1.snappy").write_bytes(bytes(4))
    verdicts = json.loads(tfdyno("verify", ".", "--json").out)
    assert [(v["compression"], v["records"]) for v in verdicts] == [("snappy", 400), ("snappy", 0)]
    tfdyno("merge", "part-0", "part-1.snappy", "--output", "out")
    assert (tmp_path / "out").read_bytes() == framed(RECORDS * 2)


def test_no_cut_or_changed_byte_gives_other_records(tmp_path):
    path = tmp_path / "a"
    for at in range(1, len(PACKED), 13):
        for spoilt in (PACKED[:at], PACKED[:at] + bytes([PACKED[at] ^ 4]) + PACKED[at + 1 :]):
            path.write_bytes(spoilt)
            try:
                assert list(read(path)) == RECORDS
            except DamagedFile:
                continue


@pytest.mark.parametrize("at", [1100, 3000])
def test_salvage_goes_on_with_the_next_block(tfdyno, tmp_path, at):
    (tmp_path / "a").write_bytes(PACKED[:at] + b"\xff" * 400 + PACKED[at + 400 :])
    assert "Snappy data is corrupt" in tfdyno("salvage", "a", "--output", "out", status=1).out
    saved = list(read(tmp_path / "out"))
    assert saved[:10] + saved[-10:] == RECORDS[:10] + RECORDS[-10:] and set(saved) < set(RECORDS)


@pytest.mark.parametrize("records", [RECORDS, payloads(300, longest=5000), [bytes(700_000), b""]])
def test_the_snappy_that_tensorflow_writes(tf, tfdyno, tmp_path, records):
    path = tmp_path / "native.snappy"
    writer = tf.data.experimental.TFRecordWriter(str(path), "SNAPPY")
    writer.write(tf.data.Dataset.from_tensor_slices(records))
    assert list(read(path)) == records
    assert json.loads(tfdyno("verify", path, "--json").out)[0]["compression"] == "snappy"
    path.write_bytes(path.read_bytes()[:-2])
    assert "cut short" in tfdyno("verify", path, status=1).out


def test_salvage_goes_on_with_tensorflows_next_chunk(tf, tfdyno, tmp_path):
    records, path = payloads(600, longest=3000), tmp_path / "a"
    writer = tf.data.experimental.TFRecordWriter(str(path), "SNAPPY")
    writer.write(tf.data.Dataset.from_tensor_slices(records))
    path.write_bytes(path.read_bytes()[:300_000] + path.read_bytes()[300_100:])
    tfdyno("salvage", "a", "--output", "out", status=1)
    saved = list(read(tmp_path / "out"))
    assert saved[:10] + saved[-10:] == records[:10] + records[-10:] and set(saved) < set(records)
