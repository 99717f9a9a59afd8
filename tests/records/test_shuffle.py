import json
import os
from collections import Counter
from hashlib import sha256
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from records_support import make, payloads
from tfdyno.records import read, shuffling
from tfdyno.records.buckets import pieces
from tfdyno.records.framing import frame
from tfdyno.util.errors import TfdynoError

RECORDS = [b"%d" % number * (1 + number % 7) for number in range(500)]


@pytest.fixture
def shuffled(tfdyno, tmp_path):
    inputs = [make(tmp_path / "a", RECORDS[:200]), make(tmp_path / "b", RECORDS[200:])]

    def merge(*options):
        tfdyno("merge", *inputs, "--output", "out", "--force", "--shuffle", *options)
        return list(read(tmp_path / "out"))

    return merge


def test_the_seed_alone_decides_the_order(shuffled, monkeypatch, any_block_size):
    order = shuffled()
    assert sorted(order) == sorted(RECORDS) and order != shuffled("--seed", 1)
    first_five = [97, 324, 403, 21, 190]  # in every release
    assert [RECORDS.index(record) for record in order[:5]] == first_five
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    monkeypatch.setattr(shuffling, "BUCKETS", 3)
    monkeypatch.setattr(shuffling, "SORTED_IN_MEMORY", 2000)  # so that buckets are divided again
    assert shuffled("--seed", 0) == order


@pytest.mark.parametrize("how", ["--shards 3", "--records 99", "--size 2kB", "--fractions .5,.5"])
def test_shards_are_the_shuffled_whole_in_pieces(shuffled, tfdyno, tmp_path, how):
    tfdyno("split", "a", "b", "--output", "set", "--shuffle", "--compression", "gzip", *how.split())
    shards = [list(read(path)) for path in sorted((tmp_path / "set").iterdir())]
    assert [record for shard in shards for record in shard] == shuffled()
    assert how != "--shards 3" or list(map(len, shards)) == [167, 167, 166]


def test_every_order_of_four_records_in_two_files_is_as_likely():
    def order(seed):
        return tuple(
            np.argsort([*shuffling.keys_of(seed, 0, 0, 2), *shuffling.keys_of(seed, 1, 0, 2)])
        )

    seen = Counter(map(order, range(2400)))
    assert chisquare([seen[each] for each in permutations(range(4))]).pvalue > 0.01


def test_neither_a_records_place_nor_its_neighbour_says_where_it_came_from(tfdyno, tmp_path):
    make(tmp_path / "sorted", [bytes([number // 2000]) for number in range(40_000)])
    tfdyno("merge", "sorted", "--output", "out", "--shuffle")
    classes = np.frombuffer(b"".join(read(tmp_path / "out")), np.uint8).astype(int)
    for other in (np.arange(40_000) // 2000, np.roll(classes, 1)):
        assert chisquare(np.bincount(classes * 20 + other, minlength=400), ddof=38).pvalue > 0.01


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: b"", "came back changed"),
        (lambda data: data + data, "came back changed"),
        (lambda data: data[:12] + b"?" + data[13:], "fails its CRC"),
    ],
)
def test_a_temporary_file_that_changes_on_disk_is_an_error(tmp_path, damage, message):
    keyed = shuffling.with_keys([[frame(RECORDS)]], seed=0)
    with shuffling.sorted_by_key(keyed, tmp_path) as (_, blocks):
        [bucket] = tmp_path.glob("tfdyno-shuffle-*/5")
        bucket.write_bytes(damage(bucket.read_bytes()))
        with pytest.raises(TfdynoError, match=message):
            list(blocks)


def test_nothing_to_shuffle_and_a_seed_without_a_shuffle(tfdyno, tmp_path):
    make(tmp_path / "empty", [])
    assert "0 records" in tfdyno("split", "empty", "--output", "d", "--shards", 2, "--shuffle").out
    assert (
        "without --shuffle" in tfdyno("merge", "empty", "--output", "x", "--seed", 1, status=2).err
    )


def test_a_digest_is_of_the_records_alone(tfdyno, tmp_path):
    def digest(records):
        make(tmp_path / "x", records)
        return json.loads(tfdyno("digest", "x", "--json").out)

    records = payloads(50)
    total = sum(int(sha256(record).hexdigest(), 16) for record in records) % 2**256
    assert (whole := digest(records)) == {"records": 50, "digest": f"{total:064x}"}
    tfdyno("split", "x", "--output", "d", "--shards", 3, "--shuffle", "--compression", "zlib")
    assert whole["digest"] in tfdyno("digest", "d").out
    changes = [[], [b""], [b"a"], [b"a"] * 2, [b"b"] * 2, [b"ab", b""], [b"a", b"b"]]
    assert len({digest(records + change)["digest"] for change in changes}) == len(changes)
    (tmp_path / "x").write_bytes((tmp_path / "x").read_bytes()[:-1])
    assert tfdyno("digest", "x", "--json", status=1).out == ""


def test_the_records_of_a_large_block_each_go_to_their_own_group():
    keyed = [(frame([bytes([n]) * 1_000_000 for n in range(6)]), np.arange(6))]
    groups = [[p[0] for p in block.payloads()] for block, _ in pieces(keyed, lambda k: k % 2)]
    assert groups == [[0, 2, 4], [1, 3, 5]]
