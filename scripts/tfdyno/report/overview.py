"""The charts that reach beyond one target's run: machines side by side, and the trend."""

from markupsafe import Markup

from tfdyno.measure.cases import Case
from tfdyno.report import charts
from tfdyno.report.contents import Contents, headlines
from tfdyno.results import history
from tfdyno.results.comparability import terms_of, why_not_comparable
from tfdyno.results.runs import LOCAL_TARGET, further_gpus
from tfdyno.results.summaries import Result, by_target, summarise
from tfdyno.studies.presentation import Section, sections_of

_MOST_MACHINES = 20
_MOST_TRENDS = 12
_MOST_OTHERS = 4  # of those trends, for cases that are no headline
_MOST_BARS = 12  # for one machine's targets


def side_by_side(contents: Contents) -> tuple[dict[str, Markup], list[str]]:
    """A chart for each headline case, and why anything was left out of them."""
    run = contents.run
    others = contents.archive.other_machines(run)
    machines, sections = {run.machine: contents.results}, contents.sections
    for other in (history.load(entry.path) for entry in others[:_MOST_MACHINES]):
        machines[other.machine], sections = summarise(other), sections_of(other) | sections
    slow = [outlier.target for outlier in contents.outliers]
    places: dict[str, list[Result]] = {}
    for machine, results in machines.items():
        for target, own in _worth_a_bar(by_target(results), [*contents.detailed, *slow]).items():
            name = machine if target == LOCAL_TARGET else f"{machine}, {target}"
            if machine == run.machine and target != LOCAL_TARGET:
                name = f"{target} (slow)" if target in slow else target
            places[name] = [result for result in own if result.seconds]

    drawn, of_this_run = {}, set(map(id, contents.results))
    left_out: dict[str, None] = {}
    subjects: dict[str, Result] = {}
    for result in (result for own in places.values() for result in headlines(own, sections)):
        subjects.setdefault(result.case.key, result)
    for key, subject in subjects.items() if len(places) > 1 else ():
        bars = []
        for name, results in places.items():
            for result in (result for result in results if result.case.key == key):
                terms = terms_of(subject.measurement), terms_of(result.measurement)
                if obstacle := why_not_comparable(*terms):
                    left_out[f"Some cases of {name} are left out: {obstacle}."] = None
                elif result.throughput:
                    is_own = id(result) in of_this_run and bool(others)
                    colour = charts.HIGHLIGHT if is_own else charts.PLAIN
                    bars.append(charts.Bar(name, result.throughput, colour))
        drawn[_caption(subject.case, sections)] = charts.rate_bars(bars, subject.unit)
    if (count := len(by_target(contents.results))) > _MOST_BARS:
        left_out[f"Only {_MOST_BARS} of {count} targets. The grid of nodes has them all."] = None
    if len(others) > _MOST_MACHINES:
        left_out[f"Only the {_MOST_MACHINES} most recent of {len(others)} other machines."] = None
    return drawn, list(left_out)


def _worth_a_bar(targets: dict[str, list[Result]], first: list[str]) -> dict[str, list[Result]]:
    """The targets that get a bar: those in `first`, and then others while there is room."""
    machines = targets.keys() - further_gpus(targets)
    chosen = [name for name in dict.fromkeys([*first, *targets]) if name in machines][:_MOST_BARS]
    return {name: own for name, own in targets.items() if name in chosen}


def trends(contents: Contents) -> dict[str, Markup]:
    """By caption, a chart over the history of each headline case, and of others that changed."""
    subjects = [r for own in contents.detailed.values() for r in headlines(own, contents.sections)]
    marks: dict[int, list[str]] = {}
    for change in contents.level_changes:
        marks.setdefault(id(change.result), []).append(change.run)
    changed = [r for r in contents.results if id(r) in marks and not any(r is s for s in subjects)]
    subjects = sorted([*subjects, *changed[:_MOST_OTHERS]], key=lambda r: id(r) not in marks)
    series = [pair for pair in contents.archive.trends(contents.run, subjects) if len(pair[1]) > 1]
    drawn = {}
    for result, rates in series[:_MOST_TRENDS]:
        place = f"{result.measurement.target}: " if len(contents.detailed) > 1 else ""
        caption = place + _caption(result.case, contents.sections)
        if caption in drawn or any(result is other for other in changed):
            caption = place + result.case.key
        drawn[caption] = charts.trend_line(rates, result.unit, marks.get(id(result), ()))
    return drawn


def _caption(case: Case, sections: dict[str, Section]) -> str:
    section = sections[case.study]
    return ", ".join(filter(None, [section.task(case), section.detail(case), case.params]))
