"""Two measurements of one case: their ratio, and whether it means anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from tfdyno.machine.fingerprint import facts
from tfdyno.measure.cases import FAILED, OK
from tfdyno.results import pools
from tfdyno.results.comparability import differences, terms_of, why_not_comparable
from tfdyno.results.pools import Pool
from tfdyno.results.runs import IN_USE, Measurement
from tfdyno.results.statistics import Estimate
from tfdyno.results.summaries import Pair, Result, by_target
from tfdyno.results.verdicts import SAME, SLOWER, Criteria, Judgement

_CARRIED_OVER = "it was not measured again"
_USUAL = Criteria()


@dataclass(frozen=True, kw_only=True)
class Change(Judgement):
    """One case in a base run and a new one, with the verdict. Either may lack it."""

    base: Result | None
    new: Result | None
    is_lost: bool = False  # it worked before, and no longer does
    pool: Pool | None = None  # the verdict of its study and device, if it was measured again
    is_of_undisturbed: bool = False

    @property
    def seconds(self) -> tuple[float | None, ...]:
        """The base's time and the new one, of which `ratio` is the ratio."""
        return tuple(
            (side.undisturbed.seconds if self.is_of_undisturbed else side.time)
            if side and side.seconds
            else None
            for side in (self.base, self.new)
        )

    @property
    def subject(self) -> Result:
        either = self.new or self.base
        assert either
        return either

    @property
    def was_compared(self) -> bool:
        """A measurement that was carried over is on both sides, which is no comparison."""
        return self.is_lost or (self.ratio is not None and self.reason != _CARRIED_OVER)

    @property
    def is_regression(self) -> bool:
        return self.is_lost or self.verdict == SLOWER or bool(self.pool and self.pool.is_regression)

    @property
    def is_missing(self) -> bool:
        """The base has figures that the new run does not answer."""
        return bool(self.base and self.base.seconds) and not self.was_compared

    @property
    def is_in_doubt(self) -> bool:
        found = self.pool.judgement if self.pool else self
        return self.is_missing or (self.was_compared and not found.rules_out_slowdown)

    @property
    def methods_differ(self) -> bool:
        base, new = self.base, self.new
        return bool(self.ratio and base and new and base.is_sliced != new.is_sliced)


def compare(
    base: Sequence[Result], new: Sequence[Result], criteria: Criteria = _USUAL
) -> list[Change]:
    changes = []
    for before, after in _target_pairs(by_target(base), by_target(new)):
        old_by_key, new_by_key = (
            {r.case.key: r for r in side if not r.case.tentative} for side in (before, after)
        )
        for key in new_by_key | old_by_key:
            changes.append(judge(old_by_key.get(key), new_by_key.get(key), criteria))
    return with_pools(changes, criteria)


def with_pools(changes: Sequence[Change], criteria: Criteria = _USUAL) -> list[Change]:
    """Gives each change the joint verdict of its study and device."""
    pairs = {
        at: (change.base, change.new)
        for at, change in enumerate(changes)
        if change.base and change.new and change.ratio and change.was_compared
    }
    by_place: dict[tuple[str, ...], list[Pair]] = {}
    for pair in pairs.values():
        by_place.setdefault(pools.place_of(pair), []).append(pair)
    pooled = {place: pools.pool(members, criteria) for place, members in by_place.items()}
    return [
        replace(change, pool=pooled[pools.place_of(pairs[at])]) if at in pairs else change
        for at, change in enumerate(changes)
    ]


def pools_of(changes: Sequence[Change]) -> list[Pool]:
    return list({id(change.pool): change.pool for change in changes if change.pool}.values())


def _target_pairs(
    base: dict[str, list[Result]], new: dict[str, list[Result]]
) -> Iterator[tuple[list[Result], list[Result]]]:
    """Pairs targets by name. If none match, a side's only target is paired with them all."""
    if not base.keys() & new.keys() and 1 in (len(base), len(new)):
        yield from ((before, after) for before in base.values() for after in new.values())
    else:
        yield from ((base.get(target, []), new.get(target, [])) for target in new | base)


def judge(base: Result | None, new: Result | None, criteria: Criteria = _USUAL) -> Change:
    change = Change(base=base, new=new)
    if not base or not new:
        return replace(change, reason=f"only the {'base' if base else 'new'} run has it")
    before, after = base.measurement, new.measurement
    if before.status != OK:
        now = "works now" if after.status == OK else f"is {after.status} now"
        return replace(change, reason=f"it was {before.status} before, and {now}")
    if after.cause == IN_USE:  # which says nothing of the machine
        return replace(change, reason=after.reason)
    obstacle = why_not_comparable(terms_of(before), terms_of(after))
    # Other data can be a reason to skip a case, but not for a failure or a missing GPU.
    if after.status != OK and (not obstacle or after.status == FAILED or new.case.device == "gpu"):
        return replace(change, reason=f"{after.status} now: {after.reason}", is_lost=True)
    if obstacle:
        return replace(change, reason=obstacle)
    if before.replicates == after.replicates:
        return replace(change, verdict=SAME, ratio=Estimate(1, 1, 1), reason=_CARRIED_OVER)
    found = pools.judge_together([(base, new)], criteria)
    return replace(change, **vars(found), is_of_undisturbed=criteria.allows_for_drift)


def fingerprint_differences(changes: Sequence[Change]) -> list[tuple[str, str, str]]:
    """What differs between the two sides: its name, the base's value and the new one."""
    found: dict[tuple[str, str, str], None] = {}
    for change in changes:
        if change.base and change.new:
            old, new = change.base.measurement, change.new.measurement
            if old.fingerprint and new.fingerprint:
                found |= dict.fromkeys(known_differences(old, new))
    return list(found)


def known_differences(old: Measurement, new: Measurement) -> Iterator[tuple[str, str, str]]:
    """Leaves out a fact that one side did not record, since that is unknown and not changed."""
    before, after = (facts(m.fingerprint, m.case.study, m.shared) for m in (old, new))
    for name, was, now in differences(before, after):
        lacking = new if before.get(name) else old
        is_unrecorded = any(fnmatchcase(name, p) for p in lacking.fingerprint.get("unrecorded", ()))
        if (before.get(name) and after.get(name)) or not is_unrecorded:
            yield name, was, now
