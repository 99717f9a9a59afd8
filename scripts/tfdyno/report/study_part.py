"""One study's part of the page: its charts, and its table of all figures."""

from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from tfdyno.report import charts, roofline
from tfdyno.report.contents import Contents
from tfdyno.results import formatting
from tfdyno.results.runs import LOCAL_TARGET
from tfdyno.results.summaries import Result, by_target
from tfdyno.results.table import python_strings
from tfdyno.studies.presentation import Column, Finding, Section, Table, settings_in


@dataclass(frozen=True)
class StudyPart:
    title: str
    introduction: str
    findings: list[Finding]
    charts: dict[str, Markup]  # by title
    headings: list[str]
    rows: dict[str, list[list[str]]]  # by the title of their chart
    tables: list[Table]


@python_strings()
def lay_out(study: str, contents: Contents) -> StudyPart | None:
    """Draws a study's charts and fills its tables. None if it has no figures."""
    section, rows = contents.sections[study], contents.shown
    rows = rows[rows.study == study]
    if rows.empty:
        return None
    title = rows.target.map(target_prefix) + [
        section.chart_title(result.case) for result in rows.result
    ]
    has_gpu = (rows.device != "cpu").groupby(title).transform("any")
    name = rows.result.map(lambda r: r.labelled(f"{r.case.variant} {r.case.params}".strip()))
    rows = rows.assign(bar=name + (", " + rows.device.str.upper()).where(has_gpu, ""))
    cells = _cells(rows, section)

    run, own = contents.run, [result for result in contents.results if result.case.study == study]
    machines = {run.machine if t == LOCAL_TARGET else t: rs for t, rs in by_target(own).items()}
    remark = section.remark(list(rows.result), settings_in(run, study))
    ceilings = {result.case.ceiling for result in own}
    drawn = _own_charts(rows, section) or {
        str(t): _chart(part, section, ceilings) for t, part in rows.groupby(title, sort=False)
    }
    return StudyPart(
        section.title,
        f"{section.introduction(list(rows.result))} {remark}".strip(),
        [finding for about, finding in contents.other_findings if about == study],
        _rooflines(contents, section) | drawn,
        list(cells.columns),
        {str(t): part.to_numpy().tolist() for t, part in cells.groupby(title, sort=False)},
        list(section.tables(machines)),
    )


def target_prefix(target: str) -> str:
    """The target's name, to put before a title or a line. Empty for this machine."""
    return "" if target == LOCAL_TARGET else f"{target}: "


def written(rows: pd.DataFrame, column: Column) -> list[str]:
    """One column of the results, formatted as text."""
    name, write = column
    return [
        write(None if pd.isna(value) else value) for value in rows.reindex(columns=[name])[name]
    ]


def _rooflines(contents: Contents, section: Section) -> dict[str, Markup]:
    return {
        target_prefix(target) + chart.title: roofline.draw(chart)
        for target, results in contents.detailed.items()
        for chart in section.rooflines(results)
    }


def _own_charts(rows: pd.DataFrame, section: Section) -> dict[str, Markup]:
    drawn = {}
    for target, results in by_target(rows.result).items():
        for chart in section.charts(results) if section.charts else ():
            bars = [
                charts.Bar(
                    name, value, charts.HIGHLIGHT if name in chart.highlighted else charts.PLAIN
                )
                for name, value in chart.bars.items()
            ]
            title = target_prefix(target) + chart.title
            drawn[title] = charts.rate_bars(bars, chart.unit, chart.direction)
    return drawn


def _chart(rows: pd.DataFrame, section: Section, ceilings: set[str]) -> Markup:
    colours = pd.Series(charts.PLAIN, rows.index)
    colours[rows.variant.isin(section.highlighted)] = charts.HIGHLIGHT
    colours[rows.case.isin(ceilings)] = charts.CEILING
    rates = (result.throughput for result in rows.result)
    return charts.rate_bars(list(map(charts.Bar, rows.bar, rates, colours)), rows.unit.iloc[0])


def _against_reference(result: Result) -> str:
    gain = formatting.gain(result.speedup)
    return f"{gain} on {result.reference.case.variant}" if result.reference else gain


def _cells(rows: pd.DataFrame, section: Section) -> pd.DataFrame:
    """The study's table of figures as text, without the columns that are empty in every row."""
    rates = rows.throughput.map(formatting.figure)
    has_one_unit = rows.unit.nunique() == 1
    rate = {rows.unit.iloc[0]: rates} if has_one_unit else {"Rate": rates + " " + rows.unit}
    cells = pd.DataFrame(
        {
            "Variant": rows.bar,
            "Ran on": rows.ran_on,
            section.time_heading: rows.seconds.map(formatting.duration),
            **rate,
            "95% interval": [formatting.interval(result.throughput) for result in rows.result],
            "Speed-up": [_against_reference(result) for result in rows.result],
            **{heading: written(rows, column) for heading, column in section.columns.items()},
        }
    )
    return cells.loc[:, (cells != formatting.NOTHING).any()]
