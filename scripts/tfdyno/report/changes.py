"""Comparisons in words and table cells, for the page and for `tfdyno compare`."""

from collections import Counter
from collections.abc import Sequence

from tfdyno.results import formatting
from tfdyno.results.archive import Archive, LevelChange
from tfdyno.results.comparison import Change, fingerprint_differences, pools_of
from tfdyno.results.peers import Outlier
from tfdyno.results.pools import Pool
from tfdyno.results.statistics import Estimate
from tfdyno.results.summaries import Result
from tfdyno.results.verdicts import FASTER, SAME, SLOWER, UNCLEAR, Judgement
from tfdyno.util.text import counted, first_few

HEADINGS = ("Case", "Verdict", "Before", "After", "Time ratio", "99% interval")
METHODS_DIFFER = (
    "The method differs: one side is from before cases were timed in slices, "
    "so a small change may be tfdyno's own."
)
_MOST_LEVELS = 5
_TENFOLD = 9  # as a share more
_LOST, _NOT_COMPARED = "no longer working", "not compared"
_NOTABLE = (_LOST, SLOWER, FASTER)
_ORDER = (*_NOTABLE, SAME, UNCLEAR, _NOT_COMPARED)


def outcome(change: Change) -> str:
    return _LOST if change.is_lost else change.verdict if change.ratio else _NOT_COMPARED


def notable_and_rest(changes: Sequence[Change]) -> tuple[list[Change], list[Change]]:
    """The cases that got slower or faster or stopped working, and all the others."""
    notable = [change for change in changes if outcome(change) in _NOTABLE]
    return notable, [change for change in changes if outcome(change) not in _NOTABLE]


def in_order(changes: Sequence[Change]) -> list[Change]:
    """The changes with regressions first, without cases that have a figure in neither run."""
    measured = (c for c in changes if (c.base and c.base.seconds) or (c.new and c.new.seconds))
    return sorted(measured, key=lambda change: _ORDER.index(outcome(change)))


def tally(changes: Sequence[Change]) -> str:
    counts = Counter(map(outcome, in_order(changes)))
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _on_targets(subject: str, *sides: Result | None) -> str:
    targets = " → ".join(dict.fromkeys(side.measurement.target for side in sides if side))
    return subject if targets == "local" else f"{targets}: {subject}"


def name(change: Change) -> str:
    return _on_targets(change.subject.case.key, change.base, change.new)


def pool_name(pool: Pool) -> str:
    case = pool.example[1].case
    backend = f" with {case.backend}" if case.backend else ""
    return _on_targets(f"{case.study} on {case.device}{backend}", *pool.example)


def pool_lines(changes: Sequence[Change]) -> list[str]:
    """A line with the verdict for each study and device, regressions first."""
    return [
        verdict_line(
            pool_name(p), p.judgement, f"Over {counted(p.cases, 'case')},", p.is_regression
        )
        for p in sorted(pools_of(changes), key=lambda pool: not pool.is_regression)
    ]


def verdict_line(subject: str, found: Judgement, lead: str, is_regression: bool = False) -> str:
    """`lead` stands before the ratio."""
    assert found.ratio
    is_too_noisy = found.verdict == UNCLEAR and (found.detectable or 0) > _TENFOLD
    ratio = formatting.gain(Estimate(found.ratio.value) if is_too_noisy else found.ratio)
    verdict = f"{found.verdict} ({found.reason})" if found.reason else found.verdict
    if found.verdict == UNCLEAR and found.rules_out_slowdown and not is_regression:
        verdict = "no slower, though whether it is the same or faster is unclear"
    text = f"{subject}: {verdict}. {lead} {ratio} the time"
    if is_too_noisy:
        text += "; even a tenfold slowdown might not have shown"
    elif found.verdict == SAME and found.ratio.differs_from_one:
        text += ": a real change, but under the threshold"
    elif found.verdict in (SAME, UNCLEAR) and found.detectable:
        text += f"; a slowdown of {found.detectable:.0%} or more would have shown"
    return f"{text}."


def method_notes(changes: Sequence[Change]) -> list[str]:
    return [METHODS_DIFFER] * any(change.methods_differ for change in changes)


def cells(change: Change) -> list[str]:
    """A change as a table row under HEADINGS."""
    ratio = formatting.figure(change.ratio.value if change.ratio else None)
    sides = map(formatting.duration, change.seconds)
    return [name(change), outcome(change), *sides, ratio, formatting.interval(change.ratio)]


def _largest(changes: Sequence[Change]) -> str:
    worst = max(changes, key=lambda change: change.ratio.factor if change.ratio else 0)
    assert worst.ratio
    return f"{worst.subject.case.key} takes {formatting.times(worst.ratio)} the time"


def finding(changes: Sequence[Change]) -> str | None:
    """A sentence on what has clearly changed since the previous measurements, or None."""
    notable, _ = notable_and_rest(changes)
    slow = [pool for pool in pools_of(changes) if pool.judgement.verdict == SLOWER]
    if not (notable or slow):
        return None
    total = counted(len(changes), "case")
    text = f"Against the measurements before: {tally(notable or changes)}, of {total}."
    if slow:
        text += f" Slower as a whole: {first_few(list(map(pool_name, slow)))}."
    moved = [change for change in notable if change.verdict == SLOWER]
    if moved := moved or [change for change in notable if change.verdict == FASTER]:
        text += f" The largest change: {_largest(moved)}."
    if differences := fingerprint_differences(notable or changes):
        causes = list(dict.fromkeys(what for what, _, _ in differences))
        return f"{text} Look first at what changed: {', '.join(causes[:4])}."
    return f"{text} The fingerprint is the same, so look for other load, heat or power settings."


def level_lines(found: Sequence[LevelChange], archive: Archive) -> list[str]:
    """A line for each of the latest runs at which cases changed their level."""
    by_run: dict[str, list[LevelChange]] = {}
    for change in found:
        by_run.setdefault(change.run, []).append(change)
    lines = []
    for run, own in list(by_run.items())[:_MOST_LEVELS]:
        largest = max(own, key=lambda change: Estimate(change.ratio).factor)
        text = (
            f"From the run of {formatting.started(run)} on ({run}), "
            f"{_on_targets(largest.result.case.key, largest.result)} "
            f"took {formatting.figure(largest.ratio)}× the time"
        )
        text += f", and {counted(len(own) - 1, 'other case')} changed too." if own[1:] else "."
        differences = archive.differences_at(largest)
        if differences:
            causes = [f"{what}: {old} → {now}" for what, old, now in differences]
            text += f" What changed there: {first_few(causes, 6)}."
        elif differences is not None:
            text += " The fingerprint stayed the same, so look for load, heat or power settings."
        lines.append(text)
    return lines


def outlier_finding(outliers: Sequence[Outlier]) -> str | None:
    """A sentence that names the nodes which are slower than their peers, or None."""
    if not outliers:
        return None
    worst, *others = sorted(outliers, key=lambda outlier: -len(outlier.slower) / outlier.compared)
    also = f" Also slow: {first_few([other.target for other in others], 10)}." if others else ""
    return (
        f"{worst.target} is slower than others with the same hardware in {len(worst.slower)} of "
        f"{counted(worst.compared, 'case')}; {_largest(worst.slower)}. "
        f"Check that node before you accept it.{also}"
    )
