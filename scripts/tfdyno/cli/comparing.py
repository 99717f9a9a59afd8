"""What `compare` and `versus` share: their options, their output and their exit status."""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tfdyno.cli.terminal import show
from tfdyno.util.files import JsonObject
from tfdyno.util.text import aligned, counted, first_few

if TYPE_CHECKING:
    from tfdyno.results.comparison import Change
    from tfdyno.results.runs import Check
    from tfdyno.results.verdicts import Judgement


# Lines of text, or a table whose first row holds the headings.
Block = Sequence[str] | Sequence[Sequence[str]]


def add_options(parser: argparse.ArgumentParser, threshold: float) -> None:
    option = parser.add_argument
    smallest = f"the smallest change that matters (default: {threshold:g})"
    option("--threshold", type=_percent, default=threshold, metavar="PERCENT", help=smallest)
    strict = "also exit 1 if a case is missing, or such a slowdown cannot be ruled out"
    option("--strict", action="store_true", help=strict)
    form = parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print a list with an object a case")
    form("--markdown", action="store_true", help="print Markdown, as for a pull request")


def _percent(text: str) -> float:
    try:
        if 0 < (number := float(text.strip().removesuffix("%"))) <= 1000:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is no percentage above 0 and up to 1000, such as 5")


def answer(
    changes: Sequence["Change"],
    arguments: argparse.Namespace,
    heading: Sequence[str],
    advice: Sequence[str],
    lost_checks: Sequence["Check"] = (),
) -> int:
    """Prints the comparison and returns the exit status. `advice` follows the verdicts."""
    from tfdyno.report.changes import pool_lines, tally

    if arguments.json:
        print_json(changes, arguments, lost_checks=lost_checks)
    else:
        last = [
            tally(changes),
            *(_doubts(changes, arguments.threshold) if arguments.strict else ()),
            *(
                f"The check “{c.name}” passed before, and {c.status} now: {c.reason}"
                for c in lost_checks
            ),
        ]
        first = [*heading, *fingerprint_lines(changes)]
        print_blocks([first, pool_lines(changes), advice, *_cases(changes), last], arguments)
    return int(bool(lost_checks) or any(fails(change, arguments.strict) for change in changes))


def fails(change: "Change", is_strict: bool) -> bool:
    is_bad = change.is_regression or (is_strict and change.is_in_doubt)
    return is_bad and not change.subject.case.tentative  # which only explains another


def print_blocks(blocks: Sequence[Block], arguments: argparse.Namespace) -> None:
    from tfdyno.report import markup

    lines: list[str] = []
    for block in filter(None, blocks):
        texts = [line for line in block if isinstance(line, str)]
        if arguments.markdown:
            texts = (markup.listed(texts) if texts else markup.table(block, left=2)).splitlines()
        lines += ["", *(texts or aligned(block, left=2))]
    show(*lines[1:])


def print_json(
    changes: Sequence["Change"],
    arguments: argparse.Namespace,
    remarks: Sequence[str] = (),
    lost_checks: Sequence["Check"] = (),
) -> None:
    """`remarks` are about the first change."""
    objects = [_as_object(change, arguments.strict) for change in changes]
    if remarks:
        objects[0]["note"] = " ".join(remarks)
    objects += [_check_as_object(check, next(iter(objects), {})) for check in lost_checks]
    print(json.dumps(objects, indent=1))


def _as_object(change: "Change", is_strict: bool) -> JsonObject:
    from tfdyno.measure.cases import KEY_FIELDS
    from tfdyno.report.changes import method_notes

    case = change.subject.case
    row = {"case": case.key, **{column: getattr(case, column) for column in KEY_FIELDS}}
    sides = zip(("base", "new"), (change.base, change.new), change.seconds, strict=True)
    for side, result, seconds in sides:
        row[f"{side}_target"] = result and result.measurement.target
        row[f"{side}_status"] = result and result.measurement.status
        row[f"{side}_seconds"] = seconds
    return row | {
        **_judged(change),
        "regression": fails(change, is_strict),
        "note": "".join(method_notes([change])),
        "pool": change.pool and _judged(change.pool.judgement) | {"cases": change.pool.cases},
    }


def _check_as_object(check: "Check", like: JsonObject) -> JsonObject:
    """A check that no longer passes, as a JSON object with the same keys as a case's."""
    return dict.fromkeys(like) | {
        "case": f"check/{check.name}",
        "base_status": "ok",
        "new_status": check.status,
        "verdict": "unclear",
        "reason": check.reason,
        "regression": True,
        "note": "",
    }


def _judged(judgement: "Judgement") -> JsonObject:
    ratio = judgement.ratio
    return {
        "ratio": ratio and ratio.value,
        "ratio_low": ratio and ratio.low,
        "ratio_high": ratio and ratio.high,
        "verdict": judgement.verdict,
        "reason": judgement.reason,
        "detectable": judgement.detectable,
    }


def fingerprint_lines(changes: Sequence["Change"]) -> list[str]:
    from tfdyno.report.changes import method_notes
    from tfdyno.results.comparison import fingerprint_differences

    found = [f"  {what}: {old} → {now}" for what, old, now in fingerprint_differences(changes)]
    first = "The fingerprints differ:" if found else "The fingerprints do not differ."
    return [first, *found, *method_notes(changes)]


def _cases(changes: Sequence["Change"]) -> Iterator[Block]:
    from tfdyno.report import changes as words

    listed = words.in_order(changes)
    if rows := [words.cells(change) for change in listed if change.ratio]:
        yield [words.HEADINGS, *rows]
    without_ratio: dict[str, list[str]] = {}
    for change in (change for change in listed if not change.ratio):
        heading = f"{words.outcome(change)} ({change.reason}):"
        without_ratio.setdefault(heading, []).append(f"  {words.name(change)}")
    yield from ([heading, *names] for heading, names in without_ratio.items())


def _doubts(changes: Sequence["Change"], threshold: float) -> Iterator[str]:
    from tfdyno.report import changes as words
    from tfdyno.results.comparison import pools_of

    if missing := [words.name(change) for change in changes if change.is_missing]:
        yield f"strict: no new figure for {counted(len(missing), 'case')}: {first_few(missing, 3)}"
    pools = (pool for pool in pools_of(changes) if not pool.judgement.rules_out_slowdown)
    if doubted := list(map(words.pool_name, pools)):
        yield f"strict: a slowdown of {threshold:g}% is not ruled out for {first_few(doubted)}"
