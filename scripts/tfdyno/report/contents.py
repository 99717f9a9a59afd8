"""All that the page, the summary and the terminal say about a run, before any formatting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tfdyno.analysis import steadiness
from tfdyno.analysis.archive import Archive
from tfdyno.analysis.comparison import Change
from tfdyno.analysis.peers import Laggard, find_laggards
from tfdyno.analysis.results import Result, by_target, summarise
from tfdyno.files import digest
from tfdyno.measure.format import Run
from tfdyno.report import changes, notes
from tfdyno.report.notes import Note

_MOST_FINDINGS = 7
_MOST_TARGETS_IN_FULL = 4


@dataclass(frozen=True)
class Contents:
    run: Run
    archive: Archive
    results: list[Result]
    detailed: dict[str, list[Result]]  # the targets whose every case is shown
    changes: list[Change]
    laggards: list[Laggard]
    findings: list[str]
    notes: list[Note]  # those that did not become findings
    warnings: list[str]


def started(run_name: str) -> str:
    stamp = run_name.partition("-")[0]
    try:
        return f"{datetime.strptime(stamp, '%Y%m%dT%H%M%SZ'):%Y-%m-%d %H:%M:%S} UTC"
    except ValueError:
        return stamp


def gather(run: Run, archive: Archive | None = None) -> Contents:
    archive = archive or Archive([])
    results = summarise(run)
    laggards = find_laggards(results)
    targets = by_target(results)
    detailed = _worth_showing(targets, [laggard.target for laggard in laggards])
    written = [
        replace(note, text=f"{target}: {note.text}") if len(targets) > 1 else note
        for target, own in detailed.items()
        for note in notes.write(own)
    ]
    changed = changes.in_order(archive.changes(run, results))
    alarms = list(filter(None, (changes.laggard_finding(laggards), changes.finding(changed))))
    chosen = _choose(written, _MOST_FINDINGS - len(alarms))
    return Contents(
        run,
        archive,
        results,
        detailed,
        changed,
        laggards,
        findings=[*alarms, *(note.text for note in chosen)],
        notes=[note for note in written if note not in chosen],
        warnings=[
            *unsteadiness(run),
            *_sharing(run),
            *(f"Left out: {e}" for e in archive.unreadable),
        ],
    )


def _worth_showing(targets: dict[str, list[Result]], slow: list[str]) -> dict[str, list[Result]]:
    """Of many targets, one of each kind of hardware, and then the slow ones."""
    if len(targets) <= _MOST_TARGETS_IN_FULL:
        return targets
    kinds: dict[str, str] = {}
    for target, own in targets.items():
        hardware = [r.measurement.fingerprint.get("hardware") for r in own if r.seconds]
        if hardware:
            kinds.setdefault(digest(hardware), target)
    names = list(dict.fromkeys([*kinds.values(), *slow]))[:_MOST_TARGETS_IN_FULL]
    return {target: targets[target] for target in names}


def _choose(written: Sequence[Note], room: int) -> list[Note]:
    """The studies take turns, and training has two."""
    seen: Counter[str] = Counter()
    turns = {}
    for note in (note for note in written if note.is_finding):
        turns[note] = seen[note.study] // (2 if note.study == "training" else 1)
        seen[note.study] += 1
    chosen = sorted(turns, key=turns.__getitem__)[:room]
    return [note for note in turns if note in chosen]


def unsteadiness(run: Run) -> Iterator[str]:
    worst: dict[str, float] = {}
    for (target, _), spread in steadiness.spreads(run.measurements).items():
        worst[target] = max(spread, worst.get(target, 0))
    for target, spread in worst.items():
        if spread > steadiness.STEADY:
            yield (
                f"{'The machine' if target == 'local' else target} was not steady: the time of a "
                f"fixed workload varied by {spread:.0%}, so smaller differences count as unclear. "
                "Stop other programs, and measure again."
            )


def _sharing(run: Run) -> Iterator[str]:
    if shared := dict.fromkeys(m.target for m in run.measurements if m.shared):
        yield f"The node was shared with other jobs for: {', '.join(shared)}."
