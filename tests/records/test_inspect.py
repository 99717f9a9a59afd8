import json
import random

import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from records_support import make
from tfdyno.records import example


@pytest.fixture
def inspect(tfdyno, tmp_path):
    def run(records, *arguments):
        (summary,) = json.loads(
            tfdyno("inspect", make(tmp_path / "a", records), "--json", *arguments).out
        )
        return summary

    return run


def serialized(message, text):
    return text_format.Parse(text, message).SerializeToString()


@pytest.fixture
def examples(tf):
    texts = [
        'feature {key: "x" value {float_list {value: [1, 2]}}}'
        'feature {key: "\\033[2J" value {bytes_list {value: ["ab", "cdef"]}}}',
        'feature {key: "x" value {int64_list {value: [1, -2, 3]}}} feature {key: "none" value {}}',
    ]
    return [serialized(tf.train.Example(), f"features {{{text}}}") for text in texts]


def test_examples(inspect, examples, tfdyno):
    summary = inspect(examples)
    assert (summary["kind"], summary["records"]) == ("Example", 2)
    assert summary["features"] == {
        "x": {"types": ["float", "int64"], "records": 2, "length": [2, 3]},
        "\x1b[2J": {"types": ["bytes"], "records": 1, "length": [2, 2], "bytes": [2, 4]},
        "none": {"types": ["empty"], "records": 1, "length": [0, 0]},
    }
    text = tfdyno("inspect", "a").out
    assert "float or int64, length 2 to 3" in text and "in 1 of 2 records" in text
    assert "\x1b" not in text


def test_sequence_examples(tf, inspect):
    step = "feature {int64_list {value: [7, 8]}}"
    text = f'feature_lists {{feature_list {{key: "s" value {{{step * 3}}}}}}}'
    summary = inspect([serialized(tf.train.SequenceExample(), text)])
    assert summary["kind"] == "SequenceExample"
    assert summary["feature_lists"] == {
        "s": {"types": ["int64"], "records": 1, "length": [2, 2], "steps": [3, 3]}
    }


def test_sizes_cover_every_record_and_features_the_sample(inspect, examples):
    summary = inspect([b"\xff" * size for size in range(1, 101)], "--sample", 5)
    assert (summary["kind"], summary["examined"], summary["payload_bytes"]) == ("opaque", 5, 5050)
    assert summary["sizes"] == {"min": 1, "p10": 10, "median": 50, "p90": 90, "p99": 99, "max": 100}
    assert inspect([*examples, b"text"])["kind"] == "mixed"
    assert [inspect([])[key] for key in ("records", "sizes", "kind")] == [0, None, None]


def test_fuzzed_payloads_are_accepted_only_if_tensorflow_accepts_them(tf, inspect, examples):
    generator = random.Random(0)
    mutants, accepted = [], 0
    for _ in range(3000):
        data = bytearray(generator.choice(examples))
        at = generator.randrange(len(data))
        data[at : at + generator.randrange(3)] = generator.randbytes(generator.randrange(3))
        mutants.append(bytes(data))
        try:
            theirs = tf.train.SequenceExample.FromString(mutants[-1]).context.feature
        except DecodeError:
            theirs = None
        if ours := example.parse(mutants[-1]):
            accepted += 1
            assert {entry.name for entry in ours.features.entries} == set(theirs)
    assert 100 < accepted < 2900
    assert inspect(mutants, "--sample", 3000)["examined"] == 3000


def test_files_from_other_programs(tfdyno, outside_data):
    summaries = json.loads(tfdyno("inspect", outside_data / "tfrecords", "--json").out)
    kinds = {summary["path"].rpartition("/")[2]: summary["kind"] for summary in summaries}
    assert kinds["example.tfrecord"] == kinds["test-small-gzip-r00.tfrecords"] == "Example"
    assert kinds["sequence_example.tfrecord"] == "SequenceExample"
    assert kinds["events.out.tfevents"] == kinds["test_reads.fastq.tfrecord.gz"] == "opaque"
