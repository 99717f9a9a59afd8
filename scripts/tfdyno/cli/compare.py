"""`tfdyno compare`: says what got faster or slower between two stored runs."""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli import comparing
from tfdyno.cli.terminal import RUN_SOURCE, show_skipped
from tfdyno.util.errors import BadRequest
from tfdyno.util.text import counted, first_few

if TYPE_CHECKING:
    from tfdyno.results.comparison import Change
    from tfdyno.results.runs import Run

_THRESHOLD = 12  # percent


def add_to(commands: Any) -> None:
    parser = commands.add_parser("compare", help="say what got faster or slower between two runs")
    parser.add_argument("base", type=Path, metavar="BASE", help=RUN_SOURCE)
    parser.add_argument("new", type=Path, metavar="NEW", help="the same")
    comparing.add_options(parser, _THRESHOLD)
    parser.set_defaults(handler=_compare)


def _compare(arguments: argparse.Namespace) -> int:
    from tfdyno.report import settling
    from tfdyno.report.changes import level_lines
    from tfdyno.results import comparison, history, losses
    from tfdyno.results.archive import Archive
    from tfdyno.results.steadiness import cautions
    from tfdyno.results.summaries import summarise
    from tfdyno.results.verdicts import FASTER, Criteria

    unreadable: list[str] = []
    sources = arguments.base.expanduser(), arguments.new.expanduser()
    base, new = (history.latest(source, unreadable) for source in sources)
    show_skipped(unreadable)
    archive = Archive(dict.fromkeys(path for s in sources for path in history.files_beside(s)))
    results, threshold = summarise(new), arguments.threshold / 100
    criteria = Criteria(threshold, variations=archive.variations(new, results))
    changes = comparison.compare(summarise(base), results, criteria)
    changes = losses.with_vanished(changes, base, new)
    checks = list(losses.lost_checks(base, new))
    if not (checks or any(change.was_compared for change in changes)):
        raise BadRequest(_why_nothing_was_compared(base, new, changes))
    heading = []
    for side, run in (("base", base), ("new", new)):
        heading.append(f"{side}: {run.machine}, run {run.name}")
        heading += (f"  {note}" for note in cautions(run.measurements))
    moved = [c.new for c in changes if c.new and (c.is_regression or c.verdict == FASTER)]
    levels = level_lines(archive.level_changes(new, moved, threshold), archive)
    advice = [*levels, *settling.advice(changes)]
    return comparing.answer(changes, arguments, heading, advice, checks)


def _why_nothing_was_compared(base: "Run", new: "Run", changes: list["Change"]) -> str:
    if base.name == new.name:
        return (
            f"both sides are the same run, {base.name}. Name an earlier file from history/ as "
            "BASE, or measure again with `tfdyno run --again`."
        )
    reasons = Counter(change.reason for change in changes).most_common()
    causes = first_few([f"{counted(count, 'case')} ({reason})" for reason, count in reasons], 3)
    return (
        f"nothing could be compared: {causes or 'neither run has a case'}. "
        "Measure both sides anew, with the same preset, settings and data."
    )
