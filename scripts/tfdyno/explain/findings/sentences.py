"""An explanation in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfdyno.explain.cases import DATASET, FIT, INPUT, MODEL, NO_GAIN, NO_TIME, SCRIPT_FIXES, STEP
from tfdyno.explain.findings.explanation import (
    BOTH,
    Cost,
    Explanation,
    Projected,
    SkippedFix,
    StageTime,
    TimedFix,
)
from tfdyno.explain.observations import Cause, Nature
from tfdyno.machine.cold_reads import MANY_READERS
from tfdyno.probe.ledger import CALLBACK, FILLING, VALIDATION
from tfdyno.results import formatting
from tfdyno.results.statistics import Estimate
from tfdyno.util.text import aligned

_BOUNDS = {
    INPUT: "is bound by its input",
    STEP: "is bound by its training step",
    BOTH: "is bound by its input and its step alike",
}
_TITLES = {INPUT: "the input alone", STEP: "the step alone", FIT: "fit"}
_KINDS = {"setup": "set-up", "compile": "compiling", "predict": "prediction"}
_DOING: dict[tuple[str, ...], str] = {
    (): "",
    (DATASET,): ", only to make its data set",
    (MODEL,): ", for a few steps on made-up batches",
    (DATASET, MODEL): ", for one epoch",
}
_NATURES = {
    Nature.HOLDS_GIL: "It is Python code that holds the GIL, so parallel calls cannot help. Write "
    "it with TensorFlow operations or NumPy arrays, or do that work once before training.",
    Nature.WAITS: "It mostly waits, as for a disk or a network, rather than computes.",
    Nature.GENERATOR: "A generator cannot be seen into, and its Python code makes one element at a "
    "time. Let it yield only names or indices, and do the work in a parallel map.",
    Nature.OPAQUE: "That stage cannot be seen into.",
}
_OFTEN_ADVISED = ("parallel", "reads", "cache")  # so a user will wonder why they are missing
_WORTH_A_CAUSE, _WORTH_PARTS = 0.1, 0.05  # of the script's time
_MOST_SHOWN_GAIN = 100
_LITTLE_ROOM = 1.1
_WORTH_MORE_ROUNDS, _LIKELY_GAIN = 1.15, 1.5


class Sentence(NamedTuple):
    text: str
    code: str = ""  # the user's line, or a diff


def main_sentences(answer: Explanation) -> Iterator[Sentence]:
    if projected := answer.projected:
        yield _whole(answer, projected)
        yield Sentence(" ".join([*projected.remarks, f"It ran in {projected.python}."]))
        yield from (
            s for cost in answer.main_costs if cost.share >= _WORTH_A_CAUSE for s in _causes(cost)
        )
    if any(answer.rates.values()):
        yield from map(Sentence, (*answer.warnings, _rates(answer)))
    yield from map(Sentence, _from_the_disk(answer))
    if answer.bound != STEP and (costliest := answer.costliest):
        yield Sentence(_stage(costliest, answer), costliest.stage.code)
    for fix in (*answer.advice, *filter(None, [answer.combined])):
        if fix is not answer.patch:
            lead = "Together, " * (fix is answer.combined) + _gain(fix, answer)
            is_in_patch = answer.patch and fix.change.diff in answer.patch.change.diff
            yield Sentence(f"{lead}: {change_of(fix)}", "" if is_in_patch else fix.change.diff)
    for fix in answer.timed[:1]:  # a script with a long set-up has only one replicate
        if fix.speedup.low is None and fix.speedup.value > _LIKELY_GAIN:
            lead = f"Probably {formatting.gain(fix.speedup)} as fast, though timed only once"
            yield Sentence(f"{lead}: {change_of(fix)}", fix.change.diff)
    yield from map(Sentence, (*_without_gain(answer), *answer.remarks))
    if patch := answer.patch:
        lead = f"With the patch, the whole script is {formatting.times(patch.speedup)} as fast"
        yield Sentence(f"{lead}: {change_of(patch)}", patch.change.diff)
    elif answer.has_sought_patch:
        yield Sentence(
            "There is no patch: no change that leaves the training the same was shown to make the "
            "whole script faster."
        )


def why_not_timed(answer: Explanation) -> str:
    """A detail for the page. Empty if every fix was timed or tried."""
    reasons = _by_reason([fix for fix in answer.skipped if fix.cause != NO_GAIN])
    return reasons and f"Not timed in full for {subject(answer)}: {reasons}."


def change_of(fix: TimedFix) -> str:
    return " ".join([fix.change.text, *fix.change.caveats])


def subject(answer: Explanation) -> str:
    return f"{answer.script} on the {answer.device.upper()}"


def cost_label(cost: Cost) -> str:
    what = cost.what
    return ", ".join(filter(None, [_KINDS.get(what.kind, what.kind), what.name, what.place]))


def _whole(answer: Explanation, projected: Projected) -> Sentence:
    seconds, device = projected.seconds, answer.device.upper()
    ends = [formatting.long_duration(e, seconds.value) for e in (seconds.low, seconds.high) if e]
    time = f"about {formatting.long_duration(seconds.value)}" + f" ({' to '.join(ends)})" * bool(
        ends
    )
    if not projected.is_complete:
        time = f"more than {formatting.long_duration(seconds.value)}"
    doing = _DOING[tuple(answer.parts)]
    rows = [
        (
            _KINDS.get(cost.what.kind, cost.what.kind),
            f"{formatting.figure(cost.seconds)} s",
            formatting.percent(cost.share),
        )
        for cost in answer.main_costs
    ]
    lines = (
        "  ".join(filter(None, [row, cost.what.place, cost.what.name]))
        for row, cost in zip(aligned(rows), answer.main_costs, strict=True)
    )
    return Sentence(f"{answer.script} would take {time} on the {device}{doing}.", "\n".join(lines))


def cause_in_words(cause: Cause) -> str:
    where = f" at {cause.place}" * bool(cause.place)
    share = f"takes about {formatting.percent(cause.share)} of the step."
    return f"{cause.name[0].upper()}{cause.name[1:]}{where} {cause.text or share}"


def _causes(cost: Cost) -> Iterator[Sentence]:
    what, without = cost.what, f"{formatting.figure(1 / max(1 - cost.share, 0.001))}×"
    share = f"takes {formatting.percent(cost.share)} of the time"
    if what.kind == CALLBACK:
        yield Sentence(
            f"The callback {what.name} at {what.place} {share}. Without it the script would be "
            f"{without} as fast. What it does, and how often, is for you to decide."
        )
    elif what.kind == VALIDATION:
        yield Sentence(
            f"The validation at {what.place} {share}, so validating less often, or on fewer "
            f"examples, could gain up to {without}."
        )
    elif what.name == FILLING:
        yield Sentence(
            f"The shuffle at {what.place} makes the training wait until its buffer is full, "
            f"whenever the data set starts again. That {share}."
        )
    yield from (Sentence(cause_in_words(cause)) for cause in cost.causes if cause.text)
    parts = [cause for cause in cost.causes if not cause.text]
    if sum(part.share for part in parts) * cost.share >= _WORTH_PARTS:
        shares = aligned([("", formatting.percent(part.share)) for part in parts])
        rows = (
            f"{share[2:]}  {part.place}  {part.name}"
            for share, part in zip(shares, parts, strict=True)
        )
        yield Sentence("The step's costliest parts, each timed alone:", "\n".join(rows))
    for part in (part for part in parts if "Random" in part.name):
        gain = formatting.figure(1 / max(1 - cost.share * part.share, 0.001))
        yield Sentence(
            f"Without the augmentation at {part.place} the script would be about {gain}× as fast, "
            "but train another model."
        )


def _gain(fix: TimedFix, answer: Explanation) -> str:
    gain = f"{formatting.times(fix.speedup)} as fast"
    if not fix.is_of_script:
        return gain + " in training" * (not answer.parts)
    return f"{gain} as a whole script" + ", as advice only" * (not fix.change.edits)


def _rate(rate: Estimate) -> str:
    return formatting.figure(rate.value) + (f" ({formatting.interval(rate)})" if rate.low else "")


def _rates(answer: Explanation) -> str:
    titles = _TITLES | (
        {FIT: "the loop"} if answer.projected and not answer.projected.has_fit else {}
    )
    rates = [f"{titles[name]} {_rate(rate)}" for name, rate in answer.rates.items() if rate]
    listed, bound = f"In examples/s: {', '.join(rates)}.", answer.bound
    training = subject(answer) if answer.parts else "Its training"
    if any(c.what.name == FILLING and c.share >= _WORTH_A_CAUSE for c in answer.main_costs):
        training = "Once its shuffle buffer is full, the training"
    if bound and not answer.most_gain:
        return f"{training} {_BOUNDS[bound]}. {listed}"
    if not (bound and (room := answer.most_gain)):
        half = f"has only a {answer.parts[0]}" if len(answer.parts) == 1 else "failed in part"
        if not answer.parts:
            return listed
        return f"{subject(answer)} {half}, so no side is named as its bound. {listed}"
    fixed = "either alone" if bound == BOTH else f"the {bound}"
    if room.value > _MOST_SHOWN_GAIN:
        outlook = f"The other side would keep up even if {fixed} were 100× as fast."
    elif room.value < _LITTLE_ROOM:
        outlook = f"Fixing {fixed} could gain next to nothing."
    else:
        outlook = f"Fixing {fixed} could gain at most {formatting.gain(room)}."
    return f"{training} {_BOUNDS[bound]}. {listed} {outlook}"


def _from_the_disk(answer: Explanation) -> Iterator[str]:
    needed = answer.rates[FIT] or answer.rates[INPUT]
    if not ((disk := answer.disk) and needed):
        return
    text = (
        f"Those rates are from the page cache. Read cold, at {formatting.size(disk.example_bytes)} "
        f"an example, the disk gives {_rate(disk.one_reader)} examples/s to one reader, and "
        f"{_rate(disk.many_readers)} to {MANY_READERS}."
    )
    best = max(disk.one_reader.value, disk.many_readers.value)
    when = "in the first epoch, and in every one if the files outgrow the memory"
    if disk.one_reader.value > needed.value:
        yield f"{text} So it keeps up."
    elif best > needed.value:
        yield f"{text} So it keeps up only with parallel reads, {when}."
    else:
        slower = formatting.figure(needed.value / best)
        yield f"{text} So it makes the training at least {slower}× as slow {when}."


def _stage(timed: StageTime, answer: Explanation) -> str:
    stage, share = timed.stage, formatting.percent(timed.share)
    name = stage.name.replace("from_generator", "generator")
    text = (
        f"The {name}{f' at {stage.place}' * bool(stage.place)} takes {share} of the input's time."
    )
    is_seen_into = any(cost.causes for cost in answer.main_costs if cost.what.kind == INPUT)
    is_said = is_seen_into and stage.nature != Nature.HOLDS_GIL
    return text if is_said else f"{text} {_NATURES.get(stage.nature, '')}".strip()


def _without_gain(answer: Explanation) -> Iterator[str]:
    doubtful = [fix for fix in answer.timed if not fix.is_clear]
    if doubtful and not doubtful[0].speedup.low:
        gains = ", ".join(f"{fix.name} {formatting.gain(fix.speedup)}" for fix in doubtful)
        yield f"One replicate cannot show a clear gain ({gains}). Add --set replicates=4."
        return
    unfit = [fix for fix in answer.skipped if fix.variant in SCRIPT_FIXES and not fix.cause]
    yield from (
        f"Not advised: {fix.name}, since {fix.reason}." for fix in unfit if fix.reason != NO_TIME
    )
    reasons = {
        f.reason for f in answer.skipped if f.variant not in SCRIPT_FIXES or f.cause == NO_GAIN
    }
    if not answer.timed and len(reasons) == 1:
        yield f"No {'other ' * bool(unfit)}fix was tried, since {reasons.pop()}."
        return
    if not (answer.advice or answer.combined or answer.patch):
        is_steps = answer.parts or any(cost.what.kind == STEP for cost in answer.main_costs[:1])
        rest = " What is left is a smaller model, or a faster device."
        rest *= bool(is_steps) and answer.bound == STEP
        yield f"Nothing that was tried helps.{rest}"
    tried = [f"{fix.name}, {formatting.times(fix.speedup)}" for fix in doubtful]
    tried += [f"{fix.name} ({fix.reason})" for fix in answer.skipped if fix.cause == NO_GAIN]
    if tried:
        is_open = any(fix.speedup.value > _WORTH_MORE_ROUNDS for fix in doubtful)
        more = " To settle the closest, add --set replicates=10." if is_open else ""
        yield f"Tried without a clear gain: {'; '.join(tried)}.{more}"
    for fix in answer.skipped if answer.bound != STEP else ():
        if fix.variant in _OFTEN_ADVISED and not fix.cause:
            yield f"Not tried: {fix.name}, since {fix.reason}."


def _by_reason(fixes: Sequence[SkippedFix]) -> str:
    names: dict[str, list[str]] = {}
    for fix in fixes:
        names.setdefault(fix.reason, []).append(fix.name)
    return "; ".join(f"{', '.join(own)} ({reason})" for reason, own in names.items())
