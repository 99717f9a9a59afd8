from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfdyno.datasets.pack import splitting

USUAL = tuple(map(Fraction, (".8", ".1", ".1")))


def split(labels, fractions=USUAL, digests=None, seed=0):
    labels = np.array(labels)
    strata = splitting.strata_of(labels, np.zeros(len(labels), int))
    quotas = splitting.quotas_for(splitting.count(strata, labels.max() + 1), fractions)
    copies = splitting.identical(np.arange(len(labels)) if digests is None else np.array(digests))
    return splitting.assign(strata, copies, quotas, seed)


def counts(splits):
    return np.bincount(splits, minlength=3).tolist()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=8),
    st.lists(st.integers(0, 9), min_size=2, max_size=3).filter(any),
)
def test_each_class_is_within_one_example_of_its_shares(sizes, weights):
    fractions = [Fraction(weight, sum(weights)) for weight in weights]
    labels = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    splits = split(labels, fractions)
    for label, size in enumerate(sizes):
        found = counts(splits[labels == label])
        assert all(abs(n - size * share) < 1 for n, share in zip(found, [*fractions, 0, 0]))  # noqa: B905


@pytest.mark.parametrize(("size", "expected"), [(5, [400, 50, 50]), (3, [240, 30, 30])])
def test_small_classes_do_not_all_round_the_same_way(size, expected):
    assert counts(split(np.repeat(range(100), size))) == expected


def test_the_splits_do_not_depend_on_how_the_stream_is_cut():
    strata = np.random.default_rng(0).integers(0, 4, 1000) * 3
    quotas = splitting.quotas_for(splitting.count(strata, 3), USUAL)
    assign = splitting.Assigner(quotas, 1)
    in_pieces = np.concatenate([assign(piece) for piece in np.array_split(strata, 7)])
    assert (in_pieces == splitting.Assigner(quotas, 1)(strata)).all()
    # Evenly spread, so that no split has a class at only one of its ends.
    assert 20 <= (in_pieces[:250] == 2).sum() <= 30


@pytest.mark.parametrize("seed", range(10))
def test_copies_stay_together_and_the_shares_stay_exact(seed):
    digests = np.array([0] * 9 + [1, 1, 2, 2, 3, 3, 3] + list(range(10, 34)))
    labels = np.arange(40) % 2  # so the copies are in both classes
    splits = split(labels, digests=digests, seed=seed)
    assert all(len(set(splits[digests == digest])) == 1 for digest in range(4))
    assert counts(splits[labels == 0]) == counts(splits[labels == 1]) == [16, 2, 2]

    only_copies = split(
        [0] * 10, (Fraction(3, 5), Fraction(2, 5)), [0, 0, 0, 1, 1, 1, 2, 2, 3, 3], seed
    )
    assert only_copies.tolist() == [0] * 6 + [1] * 4


def test_copies_that_fit_no_split_overflow_together():
    splits = split([0] * 10, digests=[0] * 9 + [1])
    assert splits[:9].tolist() == [0] * 9 and splits[9] != 0
