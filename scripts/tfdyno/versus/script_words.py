"""The answer about a script, in sentences and a table."""

from collections.abc import Iterator

from tfdyno.report import changes
from tfdyno.results import formatting
from tfdyno.results.comparison import Change
from tfdyno.results.summaries import Result
from tfdyno.results.verdicts import FASTER, SLOWER
from tfdyno.versus.script_verdicts import PARTS, Verdicts

_MOST = 0.5  # of the whole difference


def sentences(verdicts: Verdicts) -> Iterator[str]:
    whole = verdicts.whole
    if not whole.ratio:
        yield f"{whole.subject.case.workload}: {changes.outcome(whole)} ({whole.reason})"
        return
    case = whole.subject.case
    times = f"It would take {_seconds(whole.new)} against {_seconds(whole.base)}"
    yield changes.verdict_line(f"{case.workload} on {case.device}", whole, f"{times}, which is")
    if whole.verdict in (SLOWER, FASTER) and verdicts.parts:
        part = max(verdicts.parts, key=lambda part: _growth(part) / _growth(whole))
        most = "Most" if _growth(part) / _growth(whole) > _MOST else "The largest share"
        yield (
            f"{most} of the difference is in the {PARTS[part.subject.case.variant]}: "
            f"{_duration(abs(_growth(part)))} {'more' if _growth(part) > 0 else 'less'}."
        )
    elif moved := [PARTS[p.subject.case.variant] for p in verdicts.parts if p.verdict == SLOWER]:
        yield f"Slower in themselves, though that does not decide the whole: {', '.join(moved)}."
    yield from verdicts.remarks
    if whole.is_open:
        rounds = max(20, 3 * len(whole.subject.by_round))
        yield f"To narrow the interval, add --set replicates={rounds}."


def table(verdicts: Verdicts) -> list[list[str]]:
    def row(name: str, change: Change) -> list[str]:
        outcome = "gone" if not change.new else change.verdict if change.base else "new"
        return [
            name,
            outcome,
            _seconds(change.base),
            _seconds(change.new),
            *changes.cells(change)[4:],
        ]

    if not verdicts.parts:
        return []
    parts = (row(PARTS[part.subject.case.variant], part) for part in verdicts.parts)
    return [["Part", *changes.HEADINGS[1:]], row("whole script", verdicts.whole), *parts]


def _growth(change: Change) -> float:
    return (change.new.time if change.new else 0) - (change.base.time if change.base else 0)


def _seconds(result: Result | None) -> str:
    return _duration(result.time) if result else formatting.NOTHING


def _duration(seconds: float) -> str:
    return (formatting.duration if seconds < 1 else formatting.long_duration)(seconds)
