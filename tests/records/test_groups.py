import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfdyno import records
from tfdyno.errors import TfdynoError
from tfdyno.records import groups

PAYLOADS = [str(number).encode() for number in range(60)]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 10**6), min_size=1), st.integers(1, 9), st.integers(1, 30))
def test_every_file_and_every_shard_has_one_group(sizes, jobs, shards):
    plan = groups.divide(sizes, jobs, shards)
    assert [at for files, _ in plan for at in files] == list(range(len(sizes)))
    assert sum(share for _, share in plan) == shards
    assert len(plan) <= jobs and all(files and share > 0 for files, share in plan)


def test_shards_follow_the_bytes():
    assert groups.divide([600, 100, 100], 2, 8) == [(range(1), 6), (range(1, 3), 2)]


@pytest.fixture
def done(tmp_path):
    inputs = [tmp_path / f"in-{number}" for number in range(4)]
    for number, path in enumerate(inputs):
        records.write(path, PAYLOADS[number * 15 :][:15])
    parts = [tmp_path / f"parts/{number}" for number in range(3)]
    for number, part in enumerate(parts):
        groups.reshard_group(inputs, number, 3, 5, "gzip", part)
    return inputs, parts


def test_the_joined_shards_hold_the_input_in_order(done, tmp_path):
    assert groups.join(*done, tmp_path / "out", "x") == (60, 5)
    shards = sorted((tmp_path / "out").iterdir())
    assert shards[-1].name == "x.tfrecord-00004-of-00005"
    assert [payload for shard in shards for payload in records.read(shard)] == PAYLOADS


def test_a_part_that_lost_records_gives_no_output(done, tmp_path):
    next(done[1][1].glob("part.*")).write_bytes(b"")
    with pytest.raises(TfdynoError, match="the inputs have 60 records, but the shards hold"):
        groups.join(*done, tmp_path / "out", "x")
    assert not (tmp_path / "out").exists()
