"""Writes a work directory's results/ from a run file and the history."""

from collections.abc import Callable
from pathlib import Path

from tfdyno.ownership import WorkDirectory
from tfdyno.ownership.seals import write_sealed
from tfdyno.report import contents, page, summary, tables
from tfdyno.results import history, table
from tfdyno.results.archive import Archive
from tfdyno.util import streams
from tfdyno.workdir import paths


def write_tables(
    run_file: Path,
    results: Path = Path(paths.RESULTS),
    samples: Path = Path(paths.SAMPLES),
    of_history: Path | None = Path(paths.HISTORY_TABLE),
) -> None:
    run = history.load(run_file)
    written = {results: tables.of_run(run), samples: table.of_samples(run)}
    for path, rows in written.items():
        with WorkDirectory().making(path) as staged:
            tables.write_csv(rows, staged)
    if of_history:
        with WorkDirectory().making(of_history) as staged:
            tables.write_history_csv([*_history(), run_file], staged, cache_in=Path())


def write_report(
    run_file: Path,
    html: Path = Path(paths.REPORT),
    markdown: Path = Path(paths.SUMMARY),
    in_short: Callable[[contents.Contents, Path], str] = summary.for_terminal,
) -> None:
    """Also prints its short form, which ends with the page's path."""
    gathered = contents.gather(history.load(run_file), Archive(_history(), cache_in=Path()))
    for path, write in ((html, page.render), (markdown, summary.markdown)):
        with WorkDirectory().making(path) as staged:
            write_sealed(staged, write(gathered))
    streams.tell(in_short(gathered, html))


def _history() -> list[Path]:
    return sorted(Path(paths.HISTORY).glob("*.json"))
