"""The charts that reach beyond one target's run: machines side by side, and the trend."""

from markupsafe import Markup

from tfdyno.analysis import history
from tfdyno.analysis.comparison import why_not_comparable
from tfdyno.analysis.findings import headlines
from tfdyno.analysis.results import Result, by_target, summarise
from tfdyno.report import charts
from tfdyno.report.contents import Contents
from tfdyno.report.sections import title_of

_MOST_MACHINES = 20
_MOST_TRENDS = 12


def side_by_side(contents: Contents) -> tuple[dict[str, Markup], list[str]]:
    """A chart for each headline case, and why anything was left out of them."""
    run = contents.run
    others = contents.archive.other_machines(run)
    machines = {run.machine: contents.results}
    machines |= {e.machine: summarise(history.load(e.path)) for e in others[:_MOST_MACHINES]}
    slow = {laggard.target for laggard in contents.laggards}
    places: dict[str, list[Result]] = {}
    for machine, results in machines.items():
        for target, own in by_target(results).items():
            name = machine if target == "local" else f"{machine}, {target}"
            if machine == run.machine and target != "local":
                name = f"{target} (slow)" if target in slow else target
            places[name] = [result for result in own if result.seconds]

    drawn = {}
    left_out: dict[str, None] = {}
    subjects: dict[str, Result] = {}
    for result in (result for results in places.values() for result in headlines(results)):
        subjects.setdefault(result.case.key, result)
    for key, subject in subjects.items() if len(places) > 1 else ():
        bars = []
        for name, results in places.items():
            for result in (result for result in results if result.case.key == key):
                if obstacle := why_not_comparable(subject.measurement, result.measurement):
                    left_out[f"Some cases of {name} are left out: {obstacle}."] = None
                elif result.throughput:
                    is_own = result.measurement in run.measurements and bool(others)
                    bars.append(
                        charts.Bar(
                            name, result.throughput, charts.HIGHLIGHT if is_own else charts.PLAIN
                        )
                    )
        drawn[_caption(subject)] = charts.rate_bars(bars, subject.unit)
    if len(others) > _MOST_MACHINES:
        left_out[f"Only the {_MOST_MACHINES} most recent of {len(others)} other machines."] = None
    return drawn, list(left_out)


def trends(contents: Contents) -> dict[str, Markup]:
    subjects = [result for own in contents.detailed.values() for result in headlines(own)]
    series = [pair for pair in contents.archive.trends(contents.run, subjects) if len(pair[1]) > 1]
    drawn = {}
    for result, rates in series[:_MOST_TRENDS]:
        place = f"{result.measurement.target}: " if len(contents.detailed) > 1 else ""
        drawn[place + _caption(result)] = charts.trend_line(rates, result.unit)
    return drawn


def _caption(result: Result) -> str:
    case = result.case
    details = [case.params]
    if case.study == "training":
        details = [f"{case.size} examples an epoch", *details]
    return ", ".join(filter(None, [title_of(case), *details]))
