"""The verdict on a whole script, those on its parts, and where the two did different work."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from tfdyno.explain import in_turns
from tfdyno.explain.cases import EXAMPLES_A_TIMING, SCRIPT
from tfdyno.explain.observations import Observations
from tfdyno.measure.cases import OK, Case, Replicate
from tfdyno.probe import ledger, losses
from tfdyno.results import comparison, formatting
from tfdyno.results.comparison import Change
from tfdyno.results.runs import Measurement
from tfdyno.results.summaries import Result, summarise_one
from tfdyno.results.verdicts import FASTER, SLOWER, UNCLEAR, Criteria

PARTS = {
    ledger.INPUT: "input",
    ledger.STEP: "step",
    ledger.VALIDATION: "validation",
    ledger.CALLBACK: "callbacks",
    ledger.PREDICT: "prediction",
    ledger.COMPILE: "compiling",
    ledger.SETUP: "set-up",
}
_ONCE = (ledger.COMPILE, ledger.SETUP)
# Each in words, and by what share it must differ. Some are estimated from a shortened run.
_WORK = {
    in_turns.BATCH: ("examples a step", 0.1),
    in_turns.EPOCHS: ("epochs", 0),
    in_turns.EXAMPLES: ("examples in all", 0.1),
    in_turns.WEIGHTS: ("trained weights", 0),
}
_LEAST_SECONDS = 1e-6  # in place of none, in a round in which a part did not show


@dataclass(frozen=True)
class Verdicts:
    whole: Change
    parts: list[Change]
    remarks: list[str]


def judge(base: Measurement, new: Measurement, threshold: float) -> Verdicts:
    criteria, sides = Criteria(threshold, is_paired=True), (base, new)
    case: Case = replace(new.case, settings={})  # they differ, and are compared all the same
    if not (base.status == new.status == OK and case.variant == SCRIPT):
        before, after = (summarise_one(replace(side, case=case)) for side in sides)
        return Verdicts(comparison.judge(before, after, criteria), [], [])
    case = replace(case, device=new.replicates[0].ran_on.partition(":")[0])
    remarks = list(_differences(base.replicates, new.replicates))
    kinds = list(PARTS)
    if is_endless := any(_has_note(side, in_turns.ENDLESS) for side in sides):
        case = replace(case, size=str(EXAMPLES_A_TIMING))
        kinds = [kind for kind in PARTS if kind not in _ONCE]
        remarks.append(
            f"The script's end cannot be foreseen, so the times are for {EXAMPLES_A_TIMING:,} "
            "examples, without the set-up and compiling."
        )

    def change_of(case: Case, kinds: Sequence[str]) -> Change:
        before, after = (_result(side, case, kinds, is_endless) for side in sides)
        return comparison.judge(before, after, criteria)

    whole = change_of(case, kinds)
    parts = [change_of(replace(case, variant=kind, tentative=True), [kind]) for kind in kinds]
    stops = [not is_endless and _has_note(side, "incomplete") for side in sides]
    if any(stops):
        who = "Both stop" if all(stops) else f"The {'base' if stops[0] else 'new one'} stops"
        remarks.append(f"{who} before the end when shortened; `tfdyno explain` says where.")
    if stops[0] != stops[1] and whole.verdict != (FASTER if stops[0] else SLOWER):
        reason = "only one of the two reached its end"
        whole = replace(whole, verdict=UNCLEAR, reason=reason, rules_out_slowdown=False)
    return Verdicts(whole, [part for part in parts if part.base or part.new], remarks)


def _has_note(side: Measurement, kind: str) -> bool:
    return any(note.kind == kind for replicate in side.replicates for note in replicate.notes)


def _result(side: Measurement, case: Case, kinds: Sequence[str], is_endless: bool) -> Result | None:
    """The time of these kinds together, or None if it has none."""
    seconds = []
    for replicate in side.replicates:
        whole = Observations.of(replicate).whole
        assert whole
        examples = replicate.values.get(in_turns.EXAMPLES, [1])[0]
        scale = EXAMPLES_A_TIMING / examples if is_endless else 1
        seconds.append(scale * sum(spent for line, spent in whole.costs if line.kind in kinds))
    replicates = [
        replace(replicate, timings={"steady": [spent or _LEAST_SECONDS]})
        for replicate, spent in zip(side.replicates, seconds, strict=True)
    ]
    return summarise_one(replace(side, case=case, replicates=replicates)) if any(seconds) else None


def _differences(base: Sequence[Replicate], new: Sequence[Replicate]) -> Iterator[str]:
    """Only what differs in every round, since a script may draw its own work at random."""
    found = []
    for key, (name, tolerance) in _WORK.items():
        before, after = ([r.values.get(key, [0])[0] for r in side] for side in (base, new))
        low, high = sorted((before, after), key=median)
        if min(low) and min(high) > max(low) * (1 + tolerance):
            counts = (formatting.count(median(side)) for side in (before, after))
            found.append(f"{' → '.join(counts)} {name}")
    if base[0].ran_on != new[0].ran_on:
        found.append(f"on {base[0].ran_on} → {new[0].ran_on}")
    if found:
        yield f"They do different work: {'; '.join(found)}."
    early = [losses.differing(*map(_losses, pair)) for pair in zip(base, new, strict=True)]
    if all(early) and early[0]:
        yield "Their early losses differ: {:.4g} → {:.4g}.".format(*early[0])


def _losses(replicate: Replicate) -> losses.Losses:
    return next(json.loads(note.text) for note in replicate.notes if note.kind == in_turns.LOSSES)
