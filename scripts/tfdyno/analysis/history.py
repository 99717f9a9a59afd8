"""The folder of run files, which is only ever added to."""

from pathlib import Path

from tfdyno.analysis import soundness
from tfdyno.errors import BadRequest, one_line
from tfdyno.files import read_json, write_json
from tfdyno.measure.format import FORMAT_VERSION, Run

FOLDER = "history"
# A work directory's own latest results. The newest file in its history may be another machine's.
CURRENT = ".tfdyno/current.json"


class UnreadableRun(BadRequest):
    pass


def add(folder: Path, run: Run) -> None:
    """Does nothing if the run is there already."""
    path = folder / f"{run.name}.json"
    if not path.exists():
        write_json(path, run.to_json())


def load(path: Path) -> Run:
    try:
        stored = read_json(path)
        if stored["format"] > FORMAT_VERSION:
            raise UnreadableRun(f"{path} has a newer format. Upgrade tfdyno to read it.")
        run = Run.from_json(stored)
        soundness.check(run)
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


def files_in(source: Path) -> list[Path]:
    """Of a work directory, a folder of run files, or one run file. A directory's own comes last."""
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


def latest(source: Path, unreadable: list[str]) -> Run:
    """The newest run of a source that can be read. Adds to `unreadable` why others cannot."""
    if source.is_file():
        return load(source)
    newest = None
    for path in reversed(files_in(source)):
        try:
            run = load(path)
        except UnreadableRun as error:
            unreadable.append(str(error))
            continue
        if path == source / CURRENT:
            return run
        if newest is None or run.name > newest.name:
            newest = run
    if newest is None:
        raise BadRequest(f"{source} holds no run that can be read. {unreadable[-1]}")
    return newest
