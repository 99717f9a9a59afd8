"""All that the page, the summary and the terminal say about a run, before any formatting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from tfdyno.report import all_gpus, changes, health
from tfdyno.results import steadiness, table
from tfdyno.results.archive import Archive, LevelChange
from tfdyno.results.comparison import Change
from tfdyno.results.links import narrower_than_peers
from tfdyno.results.peers import Outlier, against_peers, find_outliers
from tfdyno.results.runs import LOCAL_TARGET, Run, further_gpus, gpu_title
from tfdyno.results.summaries import Result, by_study, by_target
from tfdyno.studies.presentation import Finding, Section, analyse, sections_of
from tfdyno.util.files import digest
from tfdyno.util.text import first_few

_MOST_FINDINGS = 8
_MOST_TARGETS_IN_FULL = 4


@dataclass(frozen=True)
class Contents:
    """A run's results, verdicts and findings, ready to be laid out."""

    run: Run
    archive: Archive
    sections: dict[str, Section]  # by study
    results: list[Result]
    rows: pd.DataFrame  # the results as a table, with each Result in the column `result`
    detailed: dict[str, list[Result]]  # the targets whose every case is shown
    changes: list[Change]
    level_changes: list[LevelChange]  # of the detailed targets
    against_peers: dict[str, list[Change]]  # by target
    outliers: list[Outlier]
    checkups: dict[str, health.Checkup]  # of the detailed targets
    own_findings: list[Finding]  # about the user's own code and files
    findings: list[Finding]  # what to do, for the top of the page
    other_findings: list[tuple[str, Finding]]  # each with its study
    warnings: list[str]

    @property
    def shown(self) -> pd.DataFrame:
        """The rows that have figures, of the targets that are shown in full."""
        return self.rows[self.rows.target.isin(self.detailed) & self.rows.seconds.notna()]


def gather(run: Run, archive: Archive | None = None) -> Contents:
    """Analyses a run, and compares it with the earlier runs in `archive`."""
    archive = archive or Archive([])
    results, sections = analyse(run), sections_of(run)
    compared = against_peers(results)
    everything = by_target(results)
    further = further_gpus(everything)  # these show only in their machine's checkup
    targets = {target: own for target, own in everything.items() if target not in further}
    outliers = [] if further else find_outliers(compared)
    detailed = _worth_showing(targets, [outlier.target for outlier in outliers])
    own, found = (
        list(_findings(detailed, sections, is_own, len(targets) > 1)) for is_own in (True, False)
    )
    changed = changes.in_order(archive.changes(run, results))
    alarms = list(filter(None, (changes.outlier_finding(outliers), changes.finding(changed))))
    labels = dict.fromkeys(label.text for result in results for label in result.labels)
    alarms[:0] = (text for text in labels if not any(text in f.text for _, f in own))
    narrow = narrower_than_peers(everything)

    def check_up(target: str, gpu: str = "") -> health.Checkup:
        known = health.References(run, archive, compared.get(target, []), narrow.get(target, ""))
        return health.check_up(everything[target], sections, known, gpu)

    if further:
        each = {target: check_up(target, gpu_title(target)) for target in (LOCAL_TARGET, *further)}
        checkups = {LOCAL_TARGET: all_gpus.joined(each, everything)}
    else:
        checkups = {target: check_up(target) for target in detailed}
    fixes = [
        replace(fix, text=f"{target}: " * (len(targets) > 1) + fix.text)
        for target, checkup in checkups.items()
        for fix in checkup.fixes
    ]
    leading = _leading(found, sections)
    to_do = sorted([*fixes, *(finding for _, finding in leading)], key=lambda f: -f.gain)
    return Contents(
        run,
        archive,
        sections,
        results,
        table.of_results(table.rows_of(run, results)).assign(result=pd.Series(results)),
        detailed,
        changed,
        archive.level_changes(run, [result for own in detailed.values() for result in own]),
        compared,
        outliers,
        checkups,
        own_findings=[finding for _, finding in own if finding.may_lead],
        findings=[*map(Finding, alarms), *to_do],
        other_findings=[
            *(entry for entry in own if not entry[1].may_lead and entry not in found),
            *(entry for entry in found if entry not in leading),
        ],
        warnings=[
            *steadiness.cautions(run.measurements),
            *_sharing(run),
            *(f"Left out: {e}" for e in archive.unreadable),
        ],
    )


def _findings(
    targets: Mapping[str, list[Result]], sections: Mapping[str, Section], is_own: bool, named: bool
) -> Iterator[tuple[str, Finding]]:
    """Each finding with its study: about the user's own work if `is_own`, or else tfdyno's."""
    for target, results in targets.items():
        for study, section in sections.items():
            part = section.part_of(by_study(results).get(study, []), is_own)
            wider = section.wider_findings(results) if part and not is_own else ()
            for finding in (*section.findings_of(part), *wider):
                yield study, replace(finding, text=f"{target}: " * named + finding.text)


def headlines(results: Sequence[Result], sections: Mapping[str, Section]) -> list[Result]:
    """The headline results of every study, among those of one target."""
    return [r for study, own in by_study(results).items() for r in sections[study].headlines(own)]


def _worth_showing(targets: dict[str, list[Result]], slow: list[str]) -> dict[str, list[Result]]:
    """The targets to show in full: all of a few, or else one of each hardware and the slow ones."""
    if len(targets) <= _MOST_TARGETS_IN_FULL:
        return targets
    kinds: dict[str, str] = {}
    for target, own in targets.items():
        seen = (r.measurement.fingerprint.get("hardware") for r in own if r.seconds)
        if models := [h and {**h, "gpu": {**h["gpu"], "ids": None}} for h in seen]:
            kinds.setdefault(digest(models), target)
    names = list(dict.fromkeys([*kinds.values(), *slow]))[:_MOST_TARGETS_IN_FULL]
    return {target: targets[target] for target in names}


def _leading(
    found: Sequence[tuple[str, Finding]], sections: Mapping[str, Section]
) -> list[tuple[str, Finding]]:
    """The findings for the top of the page: those that gain most, one for each topic."""
    advice = [(s, f) for s, f in found if f.may_lead and not sections[s].times_tfdyno]
    by_topic: dict[str, tuple[str, Finding]] = {}
    for study, finding in sorted(advice, key=lambda entry: -entry[1].gain):
        by_topic.setdefault(finding.topic or finding.text, (study, finding))
    return list(by_topic.values())[:_MOST_FINDINGS]


def _sharing(run: Run) -> Iterator[str]:
    if shared := dict.fromkeys(m.target for m in run.measurements if m.shared):
        yield f"The node was shared with other jobs for: {first_few(list(shared), 10)}."
