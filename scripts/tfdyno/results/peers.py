"""Nodes that are slower than others with the same hardware."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfdyno.results.comparison import Change, judge
from tfdyno.results.summaries import Result
from tfdyno.results.verdicts import SLOWER, USUAL_THRESHOLD, Criteria

# One slow case among dozens may be chance. A fault slows many of a study's cases on a device.
_SHARE_OF_CASES = 0.25
_FAR_BEHIND = 2  # enough in one case of a GPU. The far socket of a server costs less than that
_FAR_AHEAD = 1.25  # more than two healthy machines of one model differ


@dataclass(frozen=True)
class Outlier:
    """A target that is slower than its peers."""

    target: str
    slower: list[Change]  # each against its peers
    compared: int


def _kind(result: Result) -> tuple[object, ...]:
    """What peers have in common. Not memory, cores or driver, since a fault can change those."""
    hardware = result.measurement.fingerprint["hardware"]
    gpu = hardware["gpu"]["devices"][:1] if result.case.device == "gpu" else []
    return result.case.key, hardware["cpu"], *gpu


def against_peers(results: Sequence[Result]) -> dict[str, list[Change]]:
    """By target, each of its cases against the others with the same hardware."""
    alike: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        if result.seconds and result.measurement.fingerprint and not result.case.tentative:
            alike.setdefault(_kind(result), []).append(result)

    changes: dict[str, list[Change]] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        group.sort(key=lambda result: result.time)
        standard = _standard(group)
        for at, result in enumerate(group):
            change = judge(group[standard + (at <= standard)], result, Criteria(as_timed=True))
            changes.setdefault(result.measurement.target, []).append(change)
    return changes


def _standard(fastest_first: Sequence[Result]) -> int:
    """The index of the result that the others are held against.

    That is the median, unless the fast ones show that most are slow.
    No fault makes a machine faster.
    """
    last, best = len(fastest_first) - 1, fastest_first[0]
    median, top_tenth = fastest_first[last // 2], fastest_first[last // 10]
    # By the slow end of its interval, since the best of many is partly luck.
    assert best.seconds
    if (best.seconds.high or best.time) * _FAR_AHEAD < median.time:
        return 0
    return last // 10 if top_tenth.time * (1 + USUAL_THRESHOLD) < median.time else last // 2


def by_place(changes: Sequence[Change]) -> dict[tuple[str, str], list[Change]]:
    """By study and device."""
    places: dict[tuple[str, str], list[Change]] = {}
    for change in changes:
        case = change.subject.case
        places.setdefault((case.study, case.device), []).append(change)
    return places


def lags(of_one_place: Sequence[Change]) -> bool:
    """Whether enough cases of one study and device are slower to suggest a fault."""
    slower, compared = sum(change.verdict == SLOWER for change in of_one_place), len(of_one_place)
    is_far_behind = any(
        change.subject.case.device == "gpu"
        and change.ratio
        and (change.ratio.low or 0) > _FAR_BEHIND
        for change in of_one_place
    )
    return is_far_behind or slower >= max(min(2, compared), _SHARE_OF_CASES * compared)


def find_outliers(compared: Mapping[str, Sequence[Change]]) -> list[Outlier]:
    return [
        Outlier(target, [change for change in own if change.verdict == SLOWER], len(own))
        for target, own in compared.items()
        if any(map(lags, by_place(own).values()))
    ]
