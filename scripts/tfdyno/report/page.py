"""The report: one HTML file with no script and no request to the network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tfdyno.report import changes, health, machine, nodes, overview, study_part, summary
from tfdyno.report.contents import Contents
from tfdyno.report.problems import problems
from tfdyno.results.comparison import fingerprint_differences
from tfdyno.results.formatting import started
from tfdyno.util.text import CODE, escaped


def render(contents: Contents) -> str:
    run = contents.run
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["prose"] = _prose
    side_by_side, left_out = overview.side_by_side(contents)
    return templates.get_template("page.html").render(
        run=run,
        contents=contents,
        started=started(run.name),
        has_intervals=contents.rows.seconds_low.notna().any(),
        sections=[part for s in contents.sections if (part := study_part.lay_out(s, contents))],
        targets=contents.rows.target.unique(),
        grid=nodes.grid(contents),
        changes=changes,
        not_measured=health.NOT_MEASURED,
        differences=fingerprint_differences(contents.changes),
        side_by_side=side_by_side,
        left_out=left_out,
        level_lines=changes.level_lines(contents.level_changes, contents.archive),
        trends=overview.trends(contents),
        problems=problems(run),
        machines=machine.describe(run),
        carried_over=sorted({m.run for m in run.measurements} - {run.name}),
        summary=summary.markdown(contents),
    )


def _prose(text: str) -> Markup:
    safe = str(escape(escaped(text, keep="\n\t")))
    return Markup(CODE.sub(r"<code>\1</code>", safe))


def _without_controls(value: object) -> object:
    return escaped(value, keep="\n\t") if type(value) is str else value
