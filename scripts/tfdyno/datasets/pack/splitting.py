"""Divides the examples of each class among the splits.

A stratum is the examples with one class and one split in the source. A source without splits
counts as all `train`, and only `train` is divided.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tfdyno.records.shuffling import keys_of
from tfdyno.util.errors import BadRequest
from tfdyno.util.split_names import TEST, TRAIN, VALIDATION

SPLITS = (TRAIN, VALIDATION, TEST)
NO_LABEL = -1  # as in TFDS
_GROUPS_TO_RETRY = 2000  # small classes get many attempts, and large ones do not need them
# Streams of random keys. Stream 0 is the shuffle's.
_STARTS, _GROUPS = 1, 2


def strata_of(labels: np.ndarray, splits: np.ndarray) -> np.ndarray:
    return (labels.astype(np.int64) - NO_LABEL) * len(SPLITS) + splits


def count(strata: np.ndarray, classes: int) -> np.ndarray:
    """The number of examples in each stratum."""
    return np.bincount(strata, minlength=(classes + 1) * len(SPLITS))


def refuse_second_split(fractions: Sequence[Fraction] | None, present: set[int]) -> None:
    """Refuses fractions that would add to a split of the user's own."""
    for split in (n for n, share in enumerate(fractions or ()) if n and share and n in present):
        raise BadRequest(
            f"the source has a {SPLITS[split]} split of its own, and --fractions would make "
            "another out of train. Leave --fractions out, or give that split the fraction 0."
        )
    if fractions and 0 not in present:
        raise BadRequest("--fractions divides train, and the source has none. Leave it out.")


def quotas_for(counts: np.ndarray, fractions: Sequence[Fraction] | None) -> np.ndarray:
    """How many examples each stratum gives to each split, from the strata's counts."""
    quotas, strata = np.zeros((len(counts), len(SPLITS)), np.int64), np.arange(len(counts))
    quotas[strata, strata % len(SPLITS)] = counts
    if fractions:
        common = math.lcm(*(share.denominator for share in fractions))
        weights = [int(share * common) for share in fractions]
        classes = counts[:: len(SPLITS)].tolist()
        shares = _apportion(classes, weights, totals_first=False)
        # Classes of three, split 8:1:1, would each round in favour of train.
        if (shares.any(axis=0) != np.array(weights, bool)).any():
            shares = _apportion(classes, weights, totals_first=True)
        quotas[:: len(SPLITS), : len(weights)] = shares
    return quotas


def _apportion(counts: Sequence[int], weights: Sequence[int], totals_first: bool) -> np.ndarray:
    """Rounds each share down or up: by its remainder, and by how far its split's total lags."""
    whole, lags, rows = sum(weights), [0] * len(weights), []
    for total in counts:
        shares, rests = map(list, zip(*(divmod(total * w, whole) for w in weights), strict=True))
        lags = [lag + rest for lag, rest in zip(lags, rests, strict=True)]
        claims = [
            (lag if totals_first else rest, lag, -split)
            for split, (rest, lag) in enumerate(zip(rests, lags, strict=True))
            if rest
        ]
        for *_, split in sorted(claims, reverse=True)[: total - sum(shares)]:
            shares[-split] += 1
            lags[-split] -= whole
        rows.append(shares)
    return np.array(rows, np.int64)


class Assigner:
    """Gives shuffled examples their splits as they stream by, so that each quota is met exactly.

    A stratum's examples go to the splits in an evenly spaced pattern, entered at a random place.
    That needs no memory for each example, and leaves every split shuffled.
    """

    def __init__(self, quotas: np.ndarray, seed: int) -> None:
        self._quotas, self._counts = quotas, np.maximum(quotas.sum(axis=1), 1)
        self._next = keys_of(seed, _STARTS, 0, len(quotas)) % self._counts

    def __call__(self, strata: np.ndarray) -> np.ndarray:
        counts = np.bincount(strata, minlength=len(self._quotas))
        order = np.argsort(strata.astype(np.min_scalar_type(len(counts))), kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        total = self._counts[strata]
        ranks = (ranks + (self._next + counts - np.cumsum(counts))[strata]) % total
        self._next += counts
        train, validation, test = self._quotas[strata].T
        is_train = _is_chosen(ranks, train, total)
        ranks -= ranks * train // total
        is_validation = _is_chosen(ranks, validation, np.maximum(validation + test, 1))
        return np.where(is_train, 0, np.where(is_validation, 1, 2))


def _is_chosen(ranks: np.ndarray, chosen: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Whether each rank is one of `chosen` evenly spaced ones among `total`."""
    return (ranks + 1) * chosen // total > ranks * chosen // total


def identical(digests: np.ndarray) -> list[np.ndarray]:
    """Each group of two or more examples with the same digest."""
    _, group_of, counts = np.unique(digests, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[group_of] > 1)
    members = repeated[np.argsort(group_of[repeated], kind="stable")]
    return np.split(members, np.cumsum(counts[counts > 1]))[:-1]


def assign(
    strata: np.ndarray, copies: Sequence[np.ndarray], quotas: np.ndarray, seed: int
) -> np.ndarray:
    """The split of each shuffled example. The examples of a group of `copies` stay together."""
    splits, room = np.full(len(strata), -1), quotas.copy()
    by_stratum: dict[int, list[np.ndarray]] = {}
    for group in copies:
        if len(divided := group[strata[group] % len(SPLITS) == 0]) > 1:
            by_stratum.setdefault(int(strata[divided].min()), []).append(divided)
    random = np.random.RandomState(keys_of(seed, _GROUPS, 0, 1) % 2**32)  # its stream never changes
    for groups in by_stratum.values():
        groups.sort(key=len, reverse=True)
        members = [strata[group] for group in groups]
        for group, split in zip(groups, _fit(members, room, random), strict=True):
            splits[group] = split
            np.subtract.at(room[:, split], strata[group], 1)
    # What a split got beyond its quota comes off the others.
    for stratum in np.flatnonzero((room < 0).any(axis=1)):
        left, room[stratum] = room[stratum].sum(), room[stratum].clip(0)
        while room[stratum].sum() > left:
            room[stratum, room[stratum].argmax()] -= 1
    splits[splits < 0] = Assigner(room, seed)(strata[splits < 0])
    return splits


def _fit(groups: list[np.ndarray], room: np.ndarray, random: np.random.RandomState) -> list[int]:
    """A split for each group of strata: of some random attempts, the one that overflows least."""
    needs = [np.unique(group, return_counts=True) for group in groups]
    best: tuple[float, list[int]] = (math.inf, [])
    for _ in range(min(30, 1 + _GROUPS_TO_RETRY // len(groups))):
        left = {stratum: room[stratum].tolist() for strata, _ in needs for stratum in strata}
        chosen, overflow = [], 0
        for strata, counts in needs:
            own = [(left[s], need) for s, need in zip(strata, counts.tolist(), strict=True)]
            spare = [min(free[n] - need for free, need in own) for n in range(len(SPLITS))]
            # The more room a split has, the likelier, so each gets its share of the copies.
            chances = np.cumsum([max(0, places + 1) for places in spare])
            if chances[-1]:
                split = int(np.searchsorted(chances, random.randint(chances[-1]), side="right"))
            else:
                split = spare.index(max(spare))
                overflow -= max(spare)
            for free, need in own:
                free[split] -= need
            chosen.append(split)
        if not (best := min(best, (overflow, chosen)))[0]:
            break
    return best[1]
