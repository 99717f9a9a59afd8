"""The folder of run files, which is only ever added to."""

from pathlib import Path

from tfdyno.files import read_json, write_json
from tfdyno.measure.format import Run


def add(folder: Path, run: Run) -> None:
    """Does nothing if the run is there already."""
    path = folder / f"{run.name}.json"
    if not path.exists():
        write_json(path, run.to_json())


def load(path: Path) -> Run:
    return Run.from_json(read_json(path))
