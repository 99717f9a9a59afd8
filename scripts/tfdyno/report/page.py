"""The report: one HTML file with no script and no request to the network."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tfdyno.analysis.results import Result, summarise
from tfdyno.measure.format import Run
from tfdyno.report import charts, machine, notes, numbers, wording
from tfdyno.report.sections import SECTIONS, Section

_MOST_FINDINGS = 7


def render(run: Run) -> str:
    results = summarise(run)
    written = notes.write(results)
    findings = [note.text for note in written if note.is_finding][:_MOST_FINDINGS]
    in_sections = [note for note in written if note.text not in findings]
    sections = [
        _section(section, measured) | {"notes": [n for n in in_sections if n.study == study]}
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
        findings=findings,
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
    headings = ["Variant", "Ran on", section.time_heading, "Rate", "95% interval", *section.columns]

    def cells(result: Result, group: Sequence[Result]) -> list[str]:
        assert result.seconds and result.throughput
        return [
            charts.variant_name(result, group),
            result.ran_on,
            numbers.duration(result.seconds.value),
            f"{numbers.figure(result.throughput.value)} {result.unit}",
            numbers.interval(result.throughput),
            *(cell(result) for cell in section.columns.values()),
        ]

    return {
        "about": section,
        "charts": {
            title: charts.throughput_bars(group, ceilings) for title, group in groups.items()
        },
        "headings": headings,
        "rows": {
            title: [cells(result, group) for result in group] for title, group in groups.items()
        },
    }
