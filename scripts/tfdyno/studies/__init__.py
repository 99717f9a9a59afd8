"""The registry of studies. docs/architecture.md says how to add one."""

import importlib
import os
from pathlib import Path

from tfdyno.studies.study import Study
from tfdyno.util.errors import BadRequest

# In the order of their rows.
_BUILT_IN = ("job", "kernel", "training", "inference", "pipeline", "records", "disk", "limits")
OUTSIDE_VARIABLE = "TFDYNO_STUDIES"


def _from_outside() -> tuple[Path, ...]:
    """Folders, since a job's conda environment cannot see the controller's packages."""
    folders = list(map(Path, filter(None, os.environ.get(OUTSIDE_VARIABLE, "").split(os.pathsep))))
    for folder in folders:
        is_package = folder.name.isidentifier() and (folder / "__init__.py").is_file()
        if not (folder.is_absolute() and is_package) or Path(__path__[0], folder.name).exists():
            raise BadRequest(
                f"{OUTSIDE_VARIABLE} names {folder}. Give the full path of a folder "
                "that has an __init__.py, and a plain name that no other study has."
            )
        __path__.append(str(folder.parent))
    return tuple(folders)


OUTSIDE_FOLDERS = _from_outside()
STUDIES: dict[str, Study] = {
    name: importlib.import_module(f"{__name__}.{name}").STUDY
    for name in (*_BUILT_IN, *(folder.name for folder in OUTSIDE_FOLDERS))
}
# Each study, and its part on each further back end, by the name of its jobs.
STUDY_PARTS: dict[str, Study] = {
    part.job_name: part
    for study in STUDIES.values()
    for part in (study, *map(study.on, study.backends))
}
