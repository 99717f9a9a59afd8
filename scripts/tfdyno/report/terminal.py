"""The short table that ends a run."""

from pathlib import Path

from tfdyno.analysis.causes import select
from tfdyno.analysis.results import Result, summarise
from tfdyno.measure.format import Run
from tfdyno.report import numbers, wording


def _short_list(results: list[Result]) -> list[Result]:
    """All of training; of the other studies, baseline and tuned at the largest size."""
    tuned = select(results, variant="tuned", params="")
    largest = {(r.case.study, r.case.workload): r.case.size for r in tuned}
    return [
        result
        for result in results
        if (case := result.case).study == "training"
        or (
            case.variant in ("baseline", "tuned")
            and (case.size, case.params)
            == (largest.get((case.study, case.workload), case.size), "")
        )
    ]


def summary(run: Run, report: Path) -> str:
    rows = [
        (
            result.case.key,
            numbers.duration(result.seconds.value),
            f"{numbers.figure(result.throughput.value)} {result.unit}",
            numbers.percent(result.of_limit),
            numbers.percent(result.typical("accuracy"), 1),
        )
        for result in _short_list(summarise(run))
        if result.seconds and result.throughput
    ]
    table = [("case", "time", "rate", "of limit", "accuracy"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in table
    ]
    problems = [problem.headline for problem in wording.problems(run)]
    return "\n".join(["", *lines, *problems, "", f"report: {report.absolute()}"])
