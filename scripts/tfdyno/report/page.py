"""The report: one HTML file with no script and no request to the network."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tfdyno.analysis.findings import find
from tfdyno.analysis.results import Result, summarise
from tfdyno.measure.format import Run
from tfdyno.report import charts, machine, numbers, wording
from tfdyno.report.sections import SECTIONS, Section

_MOST_FINDINGS = 7


def render(run: Run) -> str:
    results = summarise(run)
    sections = [
        _section(section, measured)
        for study, section in SECTIONS.items()
        if (measured := [r for r in results if r.case.study == study and r.seconds])
    ]
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        run=run,
        started=datetime.strptime(run.name.partition("-")[0], "%Y%m%dT%H%M%SZ"),
        findings=[wording.sentence(finding) for finding in find(results)[:_MOST_FINDINGS]],
        has_intervals=any(result.seconds and result.seconds.low for result in results),
        sections=sections,
        problems=wording.problems(run),
        machine=machine.describe(run),
        carried_over=sorted({m.run for m in run.measurements} - {run.name}),
    )


def _section(section: Section, results: Sequence[Result]) -> dict[str, Any]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(section.chart_title(result.case), []).append(result)
    ceilings = {result.case.ceiling for result in results}
    headings = ["Case", "Ran on", section.time_heading, "Rate", "95% interval", *section.columns]
    rows = [
        [
            f"{title}, {result.case.variant}",
            result.ran_on,
            numbers.duration(result.seconds.value),
            f"{numbers.figure(result.throughput.value)} {result.unit}",
            numbers.interval(result.throughput),
            *(cell(result) for cell in section.columns.values()),
        ]
        for title, group in groups.items()
        for result in group
        if result.seconds and result.throughput
    ]
    drawn = {title: charts.throughput_bars(group, ceilings) for title, group in groups.items()}
    return {"about": section, "charts": drawn, "headings": headings, "rows": rows}
