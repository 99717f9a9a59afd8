"""Runs the whole script with a fix in its source, in a worker of its own.

The first run of the unchanged script offers the fixes, and that round decides which are kept.
"""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from tfdyno.explain import cases, whole
from tfdyno.explain.cases import NO_GAIN, NO_TIME, NOT_APPLICABLE, PATCH, Options
from tfdyno.explain.observations import Change, Edits, Observations
from tfdyno.measure.cache import cached
from tfdyno.measure.cases import Case, Replicate
from tfdyno.probe import rewriting, splices
from tfdyno.probe.ledger import COMPILE, INPUT, STEP, VALIDATION
from tfdyno.probe.losses import Losses, differing
from tfdyno.probe.splices import Splice
from tfdyno.training import own_code
from tfdyno.util.errors import Skipped
from tfdyno.util.files import digest

_PROMISING, _PROMISING_IN_ALL = 1.15, 1.08  # for the costs that it addresses, and for the script
# The share of all the time after which the first round begins no further fix, or no advice.
_LAST_FIX, _LAST_ADVICE = 0.55, 0.33


@dataclass(frozen=True)
class SourceFix:
    text: str  # what to do, as a sentence
    splices: Sequence[Splice] = ()
    caveats: Sequence[str] = ()
    claims: Sequence[int] = ()  # the stages that no other fix may change too
    variables: Mapping[str, str] = field(default_factory=dict)  # of the process
    is_advice: bool = False  # it changes the training or suits only this machine
    kinds: Sequence[str] = (INPUT, STEP, VALIDATION)  # of the costs that it addresses


@dataclass(frozen=True)
class Offer:
    """What the script's first run leaves for the runs with a fix."""

    began: float = 0  # by the wall clock
    took: float = 0
    seconds: Mapping[str, float] = field(default_factory=dict)  # projected, by kind of cost
    is_complete: bool = True
    early: Losses = field(default_factory=list)
    fixes: Mapping[str, SourceFix] = field(default_factory=dict)
    obstacles: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # reason and cause
    sources: Mapping[str, str] = field(default_factory=dict)  # a digest of each that they change

    @staticmethod
    def is_due(case: Case[Options]) -> bool:
        """Whether this worker is the first to ask."""
        return cached(_key(case, "first"), os.getpid) == os.getpid()

    def leave(self, case: Case[Options]) -> None:
        cached(_key(case, "offer"), lambda: asdict(self))

    @classmethod
    def left_for(cls, case: Case[Options]) -> Offer:
        stored = cached(_key(case, "offer"), lambda: asdict(cls()))
        for fix in stored["fixes"].values():
            fix["splices"] = [Splice(**splice) for splice in fix["splices"]]
        fixes = {name: SourceFix(**fix) for name, fix in stored.pop("fixes").items()}
        return cls(**stored, fixes=fixes)


def measure(case: Case[Options]) -> Replicate:
    offer = Offer.left_for(case)
    parts, fix = _together(case, offer) if case.variant == PATCH else ([], _alone(case, offer))
    files = {splice.file for splice in fix.splices}
    if any(digest(splices.source_of(file).decode()) != offer.sources[file] for file in files):
        raise Skipped("the file to change is one that the script writes, or it has been edited")
    rewriting.REPLACED.update(texts := splices.applied(fix.splices))
    change = Change(fix.text, splices.as_diff(fix.splices), tuple(fix.caveats), tuple(parts))
    if not fix.is_advice:
        change = replace(change, edits=Edits(tuple(fix.splices), digest(texts)))
    os.environ.update(fix.variables)
    try:
        with own_code.blaming(case.workload):
            ran = whole.run(case)
    except Exception as error:  # the script as it is has worked, so the fix is at fault
        raise Skipped(f"it does not work here: {error}") from error
    gain, *obstacle = cached(_key(case, case.variant), lambda: judged(offer, fix, ran))
    if not gain:
        raise Skipped(*obstacle)
    return Observations(change=change).attach_to(ran.replicate())


def _key(case: Case[Options], subject: str) -> list[str]:
    return [case.workload, case.device, "patched", subject]


def _alone(case: Case[Options], offer: Offer) -> SourceFix:
    if not (fix := offer.fixes.get(case.variant)):
        raise Skipped(
            *offer.obstacles.get(case.variant, ("the script did not run", NOT_APPLICABLE))
        )
    last = (_LAST_ADVICE if fix.is_advice else _LAST_FIX) * cases.most_seconds()
    is_due = cases.wants_patch() and not fix.is_advice
    if not (is_due or cached(_key(case, f"time {case.variant}"), lambda: _ends(offer) < last)):
        raise Skipped(NO_TIME)
    return fix


def _ends(offer: Offer) -> float:
    return time.time() + offer.took - offer.began


def _together(case: Case[Options], offer: Offer) -> tuple[list[str], SourceFix]:
    """The best, and each further one that goes with those before it."""
    gains = {name: cached(_key(case, name), lambda: [0])[0] for name in offer.fixes}
    chosen: dict[str, SourceFix] = {}
    for name in sorted(filter(gains.get, gains), key=lambda name: -gains[name]):
        fix = offer.fixes[name]
        if not fix.is_advice and not any(
            {*fix.claims} & {*other.claims} or splices.clash(fix.splices, other.splices)
            for other in chosen.values()
        ):
            chosen[name] = fix
    if len(chosen) < 2:
        raise Skipped("fewer than two fixes that go together showed promise", NOT_APPLICABLE)
    return list(chosen), SourceFix(
        " ".join(fix.text for fix in chosen.values()),
        [splice for fix in chosen.values() for splice in fix.splices],
        [caveat for fix in chosen.values() for caveat in fix.caveats],
        kinds=[kind for fix in chosen.values() for kind in fix.kinds],
    )


def judged(offer: Offer, fix: SourceFix, ran: whole.Ran) -> tuple[float, str, str]:
    """Its gain, or 0 with why it is timed no further.

    Only the costs that it addresses count: in one run, the noise of a larger one could hide it.
    """
    if offer.is_complete and not ran.projection.is_complete:
        return 0, "the changed script does not reach its end", ""
    if not fix.is_advice and (losses := differing(offer.early, ran.early)):
        return 0, f"the early loss would be {losses[1]:.4g} instead of {losses[0]:.4g}", ""
    before, after = (
        sum(seconds.get(kind, 0) for kind in {*fix.kinds, COMPILE})
        for seconds in (offer.seconds, ran.projection.seconds_by_kind)
    )
    total = sum(offer.seconds.values())
    gain = total / (total - before + after)
    if before < _PROMISING * after or gain < _PROMISING_IN_ALL:
        return 0, f"one run gave {gain:.2f}×", NO_GAIN
    return gain, "", ""
