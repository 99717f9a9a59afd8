"""Many runs at once: what came before a run, and which other machines there are.

Only a few figures of each run stay in memory. A run that is needed whole is read again.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfdyno.measure.cases import OK
from tfdyno.results import history, lineage
from tfdyno.results.comparability import Terms, terms_of, why_not_comparable
from tfdyno.results.comparison import Change, judge, with_pools
from tfdyno.results.links import Link, link_of
from tfdyno.results.runs import Measurement, Run
from tfdyno.results.summaries import Result, summarise
from tfdyno.util.garbage import without_collecting

Place = tuple[str, str]  # a target and a case's key


class Row(NamedTuple):
    """What is kept in memory of one measurement."""

    run: str
    rate: float | None
    terms: Terms
    hardware: tuple[object, ...]


@dataclass(frozen=True)
class Entry:
    """What is kept in memory of one run file."""

    path: Path
    name: str
    machine: str
    has_label: bool
    follows: str
    rows: dict[Place, Row]
    links: list[Link]


def _place(measurement: Measurement) -> Place:
    return measurement.target, measurement.case.key


def _row(measurement: Measurement, seen: dict[str, Terms]) -> Row:
    """`seen` lets rows with equal terms share one copy of them."""
    rate = None
    if measurement.status == OK:
        logs = list(map(math.log, measurement.by_round))
        rate = measurement.replicates[0].work / math.exp(sum(logs) / len(logs))
    terms = terms_of(measurement) if rate else {}
    return Row(measurement.run, rate, seen.setdefault(repr(terms), terms), _hardware(measurement))


def _hardware(measurement: Measurement) -> tuple[object, ...]:
    """The facts that decide how fast the case's device is when it is healthy."""
    if not (seen := measurement.fingerprint.get("hardware")):
        return ()
    on_cpu = measurement.case.device == "cpu"
    return (seen["cpu"], seen["usable_cores"]) if on_cpu else tuple(seen["gpu"]["devices"][:1])


class Archive:
    def __init__(self, files: Iterable[Path]) -> None:
        self.unreadable: list[str] = []
        self._by_path: dict[Path, Entry] = {}
        self._terms: dict[str, Terms] = {}
        with without_collecting():  # that would double the time to read a long history
            for path in files:
                self._add(path)
        self._entries = {entry.name: entry for entry in self._by_path.values()}

    def _add(self, path: Path) -> None:
        try:
            run = history.load(path)
        except history.UnreadableRun as error:
            self.unreadable.append(str(error))
            return
        rows = {_place(m): _row(m, self._terms) for m in run.measurements}
        has_label = bool(run.config.get("label"))
        links = list({link for m in run.measurements if (link := link_of([m]))})
        self._by_path[path] = Entry(
            path, run.name, run.machine, has_label, run.follows, rows, links
        )

    def entries_of(self, files: Iterable[Path]) -> list[Entry]:
        return [self._by_path[path] for path in files if path in self._by_path]

    def _newest_first(self, *others: Run) -> list[str]:
        follows = {name: entry.follows for name, entry in self._entries.items()}
        follows |= {run.name: run.follows for run in others}
        return lineage.oldest_first(follows)[::-1]

    def newest(self, entries: Iterable[Entry]) -> Entry:
        by_name = {entry.name: entry for entry in reversed(list(entries))}
        return next(by_name[name] for name in self._newest_first() if name in by_name)

    def ancestors(self, run: Run) -> list[Entry]:
        """Earlier runs of its work directory, whatever their label, and of its label anywhere."""
        chain: dict[str, Entry] = {}
        name = run.follows
        while name in self._entries and name not in chain and name != run.name:
            chain[name] = self._entries[name]
            name = chain[name].follows
        order = self._newest_first(run)
        earlier = (self._entries[name] for name in order[order.index(run.name) + 1 :])
        return [entry for entry in earlier if entry.name in chain or entry.machine == run.machine]

    def changes(self, run: Run, results: Sequence[Result]) -> list[Change]:
        """Each result against the measurement of its case that it replaced."""
        ancestors = self.ancestors(run)
        loaded: dict[str, dict[Place, Result]] = {}
        changes = []
        for result in (result for result in results if not result.case.tentative):
            place = _place(result.measurement)
            for entry in ancestors:
                row = entry.rows.get(place)
                # A failure in between must not hide the last figure from the next one.
                if row and row.run != result.measurement.run and (row.rate or not result.seconds):
                    if entry.name not in loaded:
                        earlier = summarise(history.load(entry.path))
                        loaded[entry.name] = {_place(r.measurement): r for r in earlier}
                    changes.append(judge(loaded[entry.name][place], result))
                    break
        return with_pools(changes)

    def against_a_good_day(self, run: Run, result: Result) -> Change | None:
        """Judges a result against the upper quartile of earlier ones on the same hardware.

        The last one would hide a fault that has lasted, and the best would be a lucky one.
        """
        now, place = _row(result.measurement, self._terms), _place(result.measurement)
        earlier = {
            row.run: (row.rate, entry.path)
            for entry in self.ancestors(run)
            if (row := entry.rows.get(place)) and row.rate and row.run != now.run
            if row.hardware == now.hardware and not why_not_comparable(row.terms, now.terms)
        }
        if not earlier:
            return None
        _, path = sorted(earlier.values())[3 * len(earlier) // 4]
        (base,) = (r for r in summarise(history.load(path)) if _place(r.measurement) == place)
        return judge(base, result)

    def wider_link(self, run: Run, link: Link) -> Link | None:
        """The widest PCIe link that this GPU had in earlier runs, if it is narrower now."""
        earlier = (old for entry in self.ancestors(run) for old in entry.links)
        own = (old for old in earlier if link.is_the_same(old) and link.is_narrower_than(old))
        return max(own, default=None)

    def trends(
        self, run: Run, results: Sequence[Result]
    ) -> Iterator[tuple[Result, dict[str, float]]]:
        """For each result, its rate in every run that measured it under the same conditions."""
        ancestors = self.ancestors(run)
        for result in results:
            now = _row(result.measurement, self._terms)
            rows = (entry.rows.get(_place(result.measurement)) for entry in ancestors)
            fair = (
                row for row in (now, *rows) if row and not why_not_comparable(row.terms, now.terms)
            )
            yield result, {row.run: row.rate for row in reversed(list(fair)) if row.rate}

    def other_machines(self, run: Run) -> list[Entry]:
        """The newest run of each other machine. Without a label, a new host name is not one."""
        renamed = {entry.name for entry in self.ancestors(run) if not entry.has_label}
        newest: dict[str, Entry] = {}
        for entry in map(self._entries.__getitem__, self._newest_first()):
            if entry.machine != run.machine and entry.name not in renamed:
                newest.setdefault(entry.machine, entry)
        return list(newest.values())
