"""The short forms of a report: for the end of a run, and in Markdown for a ticket."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tfdyno.report import changes, health, markup
from tfdyno.report.contents import Contents
from tfdyno.report.problems import case_name, problems
from tfdyno.report.study_part import target_prefix, written
from tfdyno.results import formatting
from tfdyno.results.formatting import started
from tfdyno.results.summaries import Result, by_study
from tfdyno.results.table import python_strings
from tfdyno.studies.presentation import Column, Finding, Section
from tfdyno.util.text import aligned, escaped

_MOST_POOLS = 12


def _short_list(contents: Contents) -> Iterator[Result]:
    """The results for the summary table. Every workload of the user's own comes first."""
    for is_own in (True, False):
        for results in contents.detailed.values():
            for study, of_study in by_study(results).items():
                section = contents.sections[study]
                part = section.part_of(of_study, is_own)
                workloads = dict.fromkeys(result.case.workload for result in part)
                groups = ([r for r in part if r.case.workload == name] for name in workloads)
                for group in groups if is_own else [part]:
                    yield from _main_rows(group, section)


def _main_rows(results: Sequence[Result], section: Section) -> Iterator[Result]:
    """The headline cases, their references, and the cases measured against them. Else all cases."""
    main = [result.case for result in section.headlines(results)]
    keys, references = {case.key for case in main}, {case.reference for case in main}
    for result in (result for result in results if not result.case.tentative):
        if not main or result.case.key in keys | references or result.case.reference in keys:
            yield result


@python_strings()
def _table(contents: Contents) -> list[Sequence[str]]:
    order = {id(result): at for at, result in enumerate(_short_list(contents))}
    rows = contents.shown.assign(at=lambda shown: shown.result.map(id).map(order))
    rows = rows.dropna(subset="at").sort_values("at")
    if rows.empty:
        return []
    columns: dict[str, Column] = {"of limit": ("of_limit", formatting.percent)}
    for section in contents.sections.values():
        columns |= section.summary_columns
    cells = pd.DataFrame(
        {
            "case": [r.labelled(case_name(r.measurement, contents.run)) for r in rows.result],
            "time": rows.seconds.map(formatting.duration),
            "rate": rows.throughput.map(formatting.figure) + " " + rows.unit,
            **{heading: written(rows, column) for heading, column in columns.items()},
        }
    )
    if rows.of_limit.isna().all():
        del cells["of limit"]
    if rows.speedup.notna().any():
        cells["speed-up"] = [formatting.gain(result.speedup) for result in rows.result]
    return [list(cells.columns), *cells.to_numpy().tolist()]


def for_terminal(contents: Contents, report: Path) -> str:
    lines = [problem.headline for problem in problems(contents.run)]
    lines += _cautions(contents)
    lines = ["", *aligned(_table(contents)), *lines, "", *_machine_lines(contents)]
    own = [line for finding in contents.own_findings for line in _for_terminal(finding)]
    to_do = [
        line
        for at, finding in enumerate(contents.findings, start=1)
        for line in _for_terminal(replace(finding, text=f"{at}. {finding.text}"))[1:]
    ]
    last = [*["", "What to do:"] * bool(to_do), *to_do, "", escaped(f"report: {report.absolute()}")]
    return "\n".join([*map(escaped, lines), *own, *last])


def of_own_work(contents: Contents, report: Path) -> str:
    """Only the findings on the user's own work, and those first."""
    own = [line for finding in contents.own_findings for line in _for_terminal(finding)]
    if not own:
        return ""
    cautions = list(_cautions(contents))
    last = [*[""] * bool(cautions), *cautions, "", f"report: {report.absolute()}"]
    return "\n".join([*own, *map(escaped, last)][1:])


def _cautions(contents: Contents) -> Iterator[str]:
    yield from contents.warnings
    if contents.changes:
        yield f"against the measurements before: {changes.tally(contents.changes)}"
        yield from (f"  {line}" for line in changes.pool_lines(contents.changes)[:_MOST_POOLS])


def _machine_lines(contents: Contents) -> Iterator[str]:
    for target, checkup in contents.checkups.items():
        if not checkup.hardware:
            continue
        rates = (
            f"{rate.label}: {rate.figure} {rate.unit}" + f" ({rate.detail})" * bool(rate.detail)
            for rate in checkup.rates
        )
        verdicts = [f"{device.headline} {device.text}".strip() for device in checkup.devices]
        described = f"{checkup.hardware} {checkup.gpu} {checkup.versions}".strip()
        for line in (described, *rates, *(verdicts or [health.NOT_MEASURED])):
            yield target_prefix(target) + line


def _for_terminal(finding: Finding) -> list[str]:
    return ["", escaped(finding.text), *(f"    {line}" for line in _code_lines(finding))]


def _code_lines(finding: Finding) -> list[str]:
    """A finding's code, escaped except for tabs, so that it can be pasted."""
    return [escaped(line, keep="\t") for line in finding.code.split("\n") if line]


def markdown(contents: Contents) -> str:
    run = contents.run
    blocks = [
        f"## tfdyno: {markup.plain(run.machine)}",
        markup.plain(f"{run.config['preset']} preset, {started(run.name)}, run {run.name}"),
        markup.listed(list(_machine_lines(contents))),
    ]
    if own := contents.own_findings:
        blocks += ["### Your work", *map(_with_code, own)]
    if contents.findings:
        blocks += ["### What to do", *map(_with_code, contents.findings)]
    if table := _table(contents):
        blocks += ["### Figures", markup.table(table)]
    if cautions := [*(problem.headline for problem in problems(run)), *contents.warnings]:
        blocks += ["### Cautions", markup.listed(cautions)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _with_code(finding: Finding) -> str:
    """A finding as a list item. Its code is indented, since the user's line could close a fence."""
    code = (f"      {line}" for line in _code_lines(finding))
    return "\n\n".join(filter(None, [markup.listed([finding.text]), "\n".join(code)]))
