"""`tfdyno compare` and `tfdyno report`, which read stored runs and measure nothing."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli.terminal import show
from tfdyno.errors import BadRequest

if TYPE_CHECKING:
    from tfdyno.analysis.comparison import Change
    from tfdyno.measure.format import Run

_SOURCE = "a work directory, or a run file from history/"


def add_to(commands: Any) -> None:
    parser = commands.add_parser("compare", help="say what got faster or slower between two runs")
    parser.add_argument("base", type=Path, metavar="BASE", help=_SOURCE)
    parser.add_argument("new", type=Path, metavar="NEW", help="the same")
    parser.add_argument("--json", action="store_true", help="print a list with an object a case")
    parser.set_defaults(handler=_compare)

    parser = commands.add_parser("report", help="write one page from stored runs")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE", help=_SOURCE)
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="HTML, or a .md")
    parser.set_defaults(handler=_report)


def _warn(unreadable: list[str]) -> None:
    show(*(f"skipped: {reason}" for reason in dict.fromkeys(unreadable)), file=sys.stderr)


def _compare(arguments: argparse.Namespace) -> int:
    from tfdyno.analysis import comparison, history
    from tfdyno.analysis.results import summarise

    unreadable: list[str] = []
    base, new = (
        history.latest(s.expanduser(), unreadable) for s in (arguments.base, arguments.new)
    )
    _warn(unreadable)
    changes = comparison.compare(summarise(base), summarise(new))
    if arguments.json:
        print(json.dumps(list(map(_as_object, changes)), indent=1))
    else:
        _print_comparison(base, new, changes)
    return int(any(change.is_regression for change in changes))


def _as_object(change: "Change") -> dict[str, Any]:
    from tfdyno.report.tables import CASE_COLUMNS

    case, ratio = change.subject.case, change.ratio
    row = {"case": case.key, **{column: getattr(case, column) for column in CASE_COLUMNS}}
    for side, result in (("base", change.base), ("new", change.new)):
        row[f"{side}_target"] = result and result.measurement.target
        row[f"{side}_status"] = result and result.measurement.status
        row[f"{side}_seconds"] = result and result.seconds and result.seconds.value
    return row | {
        "ratio": ratio and ratio.value,
        "ratio_low": ratio and ratio.low,
        "ratio_high": ratio and ratio.high,
        "verdict": change.verdict,
        "regression": change.is_regression,
        "reason": change.reason,
    }


def _print_comparison(base: "Run", new: "Run", changes: list["Change"]) -> None:
    from tfdyno.analysis.comparison import fingerprint_differences
    from tfdyno.report import changes as words
    from tfdyno.report.contents import unsteadiness
    from tfdyno.report.summary import aligned

    for side, run in (("base", base), ("new", new)):
        show(f"{side}: {run.machine}, run {run.name}", *(f"  {note}" for note in unsteadiness(run)))
    differences = [
        f"  {what}: {old} → {now}" for what, old, now in fingerprint_differences(changes)
    ]
    show("The fingerprints differ:" if differences else "The fingerprints do not differ.")
    show(*differences)

    listed = words.in_order(changes)
    if rows := [words.cells(change) for change in listed if change.ratio]:
        show("", *aligned([words.HEADINGS, *rows], left=2))
    without_ratio: dict[str, list[str]] = {}
    for change in (change for change in listed if not change.ratio):
        heading = f"{words.outcome(change)} ({change.reason}):"
        without_ratio.setdefault(heading, []).append(words.name(change))
    for heading, names in without_ratio.items():
        show("", heading, *(f"  {name}" for name in names))
    show("", words.tally(changes) or "Neither run has a figure.")


def _report(arguments: argparse.Namespace) -> int:
    from tfdyno.analysis import history
    from tfdyno.analysis.archive import Archive
    from tfdyno.files import write_text
    from tfdyno.report import contents, page, summary

    output = arguments.output.expanduser()
    if output.suffix.lower() == ".json" or (output.exists() and not output.is_file()):
        raise BadRequest(f"{output} is no place for a report. Name a .html or .md file.")
    sources = [source.expanduser() for source in arguments.sources]
    files = list(dict.fromkeys(path for source in sources for path in history.files_in(source)))
    if output.exists() and any(path.exists() and output.samefile(path) for path in files):
        raise BadRequest(f"{output} is a source and is never overwritten. Choose another output.")
    archive = Archive(files)
    _warn(archive.unreadable)
    # A work directory is about its own latest run, even if a newer one was copied into it.
    subjects = []
    for source in sources:
        own = archive.entries_of([source / history.CURRENT])
        subjects += own or archive.entries_of(history.files_in(source))
    if not subjects:
        raise BadRequest("none of the sources holds a run that can be read.")
    run = history.load(max(subjects, key=lambda entry: entry.name).path)
    gathered = contents.gather(run, archive)
    write_text(
        output, (summary.markdown if output.suffix.lower() == ".md" else page.render)(gathered)
    )
    show(f"report: {output.absolute()}")
    return 0
