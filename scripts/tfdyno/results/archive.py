"""Many runs at once: what came before a run, and which other machines there are.

Only a few figures of each run stay in memory. A run that is needed whole is read again.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tfdyno.measure.cases import OK
from tfdyno.results import conditions, drift, history, levels, lineage
from tfdyno.results.cache import Cache
from tfdyno.results.comparability import Terms, terms_of, why_not_comparable
from tfdyno.results.comparison import Change, judge, known_differences, with_pools
from tfdyno.results.conditions import Undisturbed
from tfdyno.results.links import Link, link_of
from tfdyno.results.runs import Measurement, Run
from tfdyno.results.summaries import Result, summarise
from tfdyno.results.verdicts import USUAL_THRESHOLD, Criteria, Variation
from tfdyno.util.garbage import without_collecting

Place = tuple[str, str]  # a target and a case's key


class Row(NamedTuple):
    """What is kept in memory of one measurement."""

    run: str
    rate: float | None
    terms: Terms
    hardware: tuple[object, ...]
    undisturbed: tuple[float, float] | None  # its time and the calibration's


class _Kept(NamedTuple):
    name: str
    machine: str
    has_label: bool
    follows: str
    rows: list[tuple[Place, Row]]
    links: list[Link]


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


@dataclass(frozen=True)
class LevelChange:
    """A case's time changed at this run, and stayed so."""

    result: Result  # its latest
    before: str  # the last run on the old level
    run: str
    ratio: float  # of the times


def _place(measurement: Measurement) -> Place:
    return measurement.target, measurement.case.key


def _row(measurement: Measurement, calm: Undisturbed) -> Row:
    rate, undisturbed = None, None
    if measurement.status == OK:
        logs = list(map(math.log, measurement.by_round))
        rate = measurement.replicates[0].work / math.exp(sum(logs) / len(logs))
        if not (calm.too_slow or calm.too_fast):
            undisturbed = calm.seconds, calm.calibration
    terms = terms_of(measurement) if rate else {}
    return Row(measurement.run, rate, terms, _hardware(measurement), undisturbed)


def _kept(run: Run) -> _Kept:
    each = zip(run.measurements, conditions.of_each(run.measurements), strict=True)
    rows = [(_place(m), _row(m, calm)) for m, calm in each]
    links = list({link for m in run.measurements if (link := link_of([m]))})
    return _Kept(run.name, run.machine, bool(run.config.get("label")), run.follows, rows, links)


RATES = Cache("rates", _Kept, _kept)


def _hardware(measurement: Measurement) -> tuple[object, ...]:
    """The facts that decide how fast the case's device is when it is healthy."""
    if not (seen := measurement.fingerprint.get("hardware")):
        return ()
    on_cpu = measurement.case.device == "cpu"
    return (seen["cpu"], seen["usable_cores"]) if on_cpu else tuple(seen["gpu"]["devices"][:1])


def _results_in(path: Path) -> dict[Place, Result]:
    return {_place(result.measurement): result for result in summarise(history.load(path))}


class Archive:
    def __init__(self, files: Iterable[Path], cache_in: Path | None = None) -> None:
        self.unreadable: list[str] = []
        found = RATES.values(files, self.unreadable, cache_in)
        with without_collecting():  # that would double the time to read a long history
            self._by_path = {
                path: Entry(path, k.name, k.machine, k.has_label, k.follows, dict(k.rows), k.links)
                for path, k in found
            }
        self._entries = {entry.name: entry for entry in self._by_path.values()}
        self._results = lru_cache(maxsize=8)(_results_in)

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
        criteria = Criteria(variations=self.variations(run, results))
        changes = []
        for result in (result for result in results if not result.case.tentative):
            place = _place(result.measurement)
            for entry in ancestors:
                row = entry.rows.get(place)
                # A failure in between must not hide the last figure from the next one.
                if row and row.run != result.measurement.run and (row.rate or not result.seconds):
                    changes.append(judge(self._results(entry.path)[place], result, criteria))
                    break
        return with_pools(changes, criteria)

    def variations(self, run: Run, results: Sequence[Result]) -> dict[Place, Variation]:
        """How much each case used to change from one run to the next."""
        found = {}
        for result, rows in self._series(run, results):
            earlier = [row.undisturbed for row in rows[:-1] if row.undisturbed]
            if variation := drift.variation_of(earlier):
                found[_place(result.measurement)] = variation
        return found

    def against_a_good_day(self, run: Run, result: Result) -> Change | None:
        """Judges a result against the upper quartile of earlier ones on the same hardware.

        The last one would hide a fault that has lasted, and the best would be a lucky one.
        """
        now, place = _row(result.measurement, result.undisturbed), _place(result.measurement)
        earlier = {
            row.run: (row.rate, entry.path)
            for entry in self.ancestors(run)
            if (row := entry.rows.get(place)) and row.rate and row.run != now.run
            if row.hardware == now.hardware and not why_not_comparable(row.terms, now.terms)
        }
        if not earlier:
            return None
        _, path = sorted(earlier.values())[3 * len(earlier) // 4]
        return judge(self._results(path)[place], result, Criteria(as_timed=True))

    def wider_link(self, run: Run, link: Link) -> Link | None:
        """The widest PCIe link that this GPU had in earlier runs, if it is narrower now."""
        earlier = (old for entry in self.ancestors(run) for old in entry.links)
        own = (old for old in earlier if link.is_the_same(old) and link.is_narrower_than(old))
        return max(own, default=None)

    def trends(
        self, run: Run, results: Sequence[Result]
    ) -> Iterator[tuple[Result, dict[str, float]]]:
        """For each result, its rate in every run that measured it under the same conditions."""
        for result, rows in self._series(run, results):
            yield result, {row.run: row.rate for row in rows if row.rate}

    def _series(self, run: Run, results: Sequence[Result]) -> Iterator[tuple[Result, list[Row]]]:
        """Oldest first, and each measurement once. Nothing for a result without figures."""
        ancestors = self.ancestors(run)[::-1]
        for result in (result for result in results if result.seconds):
            place, now = _place(result.measurement), _row(result.measurement, result.undisturbed)
            rows = {
                row.run: row
                for entry in ancestors
                if (row := entry.rows.get(place)) and row.rate and row.run != now.run
                if row.terms == now.terms or not why_not_comparable(row.terms, now.terms)
            }
            yield result, [*rows.values(), now]

    def level_changes(
        self, run: Run, results: Sequence[Result], threshold: float = USUAL_THRESHOLD
    ) -> list[LevelChange]:
        """The newest first."""
        found = []
        for result, rates in self.trends(run, [r for r in results if not r.case.tentative]):
            runs = list(rates)
            for at, ratio in levels.changes(list(rates.values()), threshold):
                found.append(LevelChange(result, runs[at - 1], runs[at], ratio))
        age = {name: at for at, name in enumerate(self._newest_first(run))}
        return sorted(found, key=lambda change: age.get(change.run, len(age)))

    def differences_at(self, change: LevelChange) -> list[tuple[str, str, str]] | None:
        """Between the fingerprints before and after. None if one of those is not known."""
        place, sides = _place(change.result.measurement), []
        for name in (change.before, change.run):
            holders = (e for e in self._entries.values() if place in e.rows)
            if entry := next((e for e in holders if e.rows[place].run == name), None):
                sides.append(self._results(entry.path)[place].measurement)
        if len(sides) < 2 or not all(side.fingerprint for side in sides):
            return None
        return list(known_differences(*sides))

    def other_machines(self, run: Run) -> list[Entry]:
        """The newest run of each other machine. Without a label, a new host name is not one."""
        renamed = {entry.name for entry in self.ancestors(run) if not entry.has_label}
        newest: dict[str, Entry] = {}
        for entry in map(self._entries.__getitem__, self._newest_first()):
            if entry.machine != run.machine and entry.name not in renamed:
                newest.setdefault(entry.machine, entry)
        return list(newest.values())
