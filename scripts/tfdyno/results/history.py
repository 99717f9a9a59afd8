"""The folder of run files, which is only ever added to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tfdyno.results import lineage, migration, privacy
from tfdyno.results.runs import FORMAT_VERSION, RUN_NAME, Run
from tfdyno.util.errors import BadRequest, one_line
from tfdyno.util.files import read_json, read_state, write_json

FOLDER = "history"
# A work directory's own latest results. The newest file in its history may be another machine's.
CURRENT = ".tfdyno/current.json"
# Holds a run's name from its start until it has results.
UNFINISHED = ".tfdyno/unfinished.json"


class UnreadableRun(BadRequest):
    pass


def add(folder: Path, run: Run) -> None:
    """Does nothing if the run is there already."""
    path = folder / f"{run.name}.json"
    if not path.exists():
        write_json(path, run.to_json())


def load(path: Path) -> Run:
    """A run file of any format, checked and without secrets."""
    from tfdyno.results import validation  # jobs use this module where msgspec is not installed

    try:
        stored = read_json(path)
        if stored["format"] > FORMAT_VERSION:
            raise UnreadableRun(f"{path} has a newer format. Upgrade tfdyno to read it.")
        migration.upgrade(stored)
        run = validation.to_run(stored)
        privacy.redact(run)
    except OSError as error:
        raise UnreadableRun(f"{path} cannot be read: {error.strerror}.") from None
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise UnreadableRun(f"{path} is damaged or no run file ({cause}). Copy it again.") from None
    return run


def readable(files: Iterable[Path], unreadable: list[str]) -> Iterator[tuple[Path, Run]]:
    """Adds to `unreadable` why a file was left out."""
    for path in files:
        try:
            yield path, load(path)
        except UnreadableRun as error:
            unreadable.append(str(error))


def files_in(source: Path) -> list[Path]:
    """The run files in a folder or a work directory, or the one given. CURRENT comes last."""
    if not source.exists():
        raise BadRequest(f"{source} does not exist. Name a work directory or a run file.")
    if not source.is_dir():
        return [source]
    is_work_directory = (source / FOLDER).is_dir() or (source / CURRENT).exists()
    files = sorted((source / FOLDER if is_work_directory else source).glob("*.json"))
    files += [source / CURRENT] if (source / CURRENT).exists() else []
    if not files:
        raise BadRequest(f"{source} holds no runs. Name a directory in which `tfdyno run` ran.")
    return files


def files_beside(source: Path) -> list[Path]:
    """All run files of the history that a source is, or belongs to."""
    folder = source.absolute().parent
    return files_in(folder if source.is_file() and folder.name == FOLDER else source)


def latest(source: Path, unreadable: list[str]) -> Run:
    """The newest run of a source. Adds to `unreadable` why older files cannot be read."""
    work = source.absolute().parent if source.absolute().name == FOLDER else source
    if source.is_dir() and (work / UNFINISHED).exists():
        raise BadRequest(
            f"the newest run in {work}, {read_state(work / UNFINISHED, str)}, has no results: "
            "it failed, was interrupted, or is still going. Run it to its end. "
            f"To judge an older run, name its file in {work / FOLDER}."
        )
    files = files_in(source)
    if source.is_file() or files[-1] == source / CURRENT:
        return load(files[-1])
    follows, paths, damaged = {}, {}, {}
    for path in files:
        try:
            run = load(path)
        except UnreadableRun as error:
            damaged[path] = str(error)
        else:
            follows[run.name], paths[run.name] = run.follows, path
    if not paths:
        raise BadRequest(f"{source} holds no run that can be read. {[*damaged.values()][-1]}")
    newest = lineage.oldest_first(follows)[-1]
    for path, reason in damaged.items():
        if _may_be_newer(path, newest, set(follows.values())):
            raise BadRequest(
                f"{reason} It may be the newest run there. To use an older one, name its file."
            )
    unreadable += damaged.values()
    return load(paths[newest])


def _may_be_newer(path: Path, newest: str, followed: set[str]) -> bool:
    head = ""
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        head = file.read(200)
    if named := RUN_NAME.search(path.stem) or RUN_NAME.search(head):
        return named[0] not in followed and named[0] > newest
    return not head.strip() or '"format"' in head  # otherwise it is no run file
