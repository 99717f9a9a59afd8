"""The Python, variables and cores with which a study's workers run."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfdyno.machine import gpu_setup
from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.tasks import Setup
from tfdyno.measure.worker import HIDDEN_VARIABLE
from tfdyno.studies.study import Study
from tfdyno.util.installation import LOCKED_VARIABLE

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",  # JAX's
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)
# Keras imports these where they are installed, which doubles the time of importing TensorFlow.
_OPTIONAL_FOR_KERAS = "matplotlib pandas scipy sklearn"
# The packages of the caller, or of the user's home, must not leak into another Python.
_ISOLATED = {"PYTHONPATH": "", "PYTHONHOME": "", "PYTHONNOUSERSITE": "1"}


@dataclass(frozen=True)
class Python:
    """An interpreter, and the variables that it is to be started with."""

    executable: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def own(cls, executable: str) -> "Python":
        """One of the user's, as if its environment were activated."""
        path = os.pathsep.join([str(Path(executable).parent), os.environ.get("PATH", "")])
        return cls(executable, {"PATH": path, LOCKED_VARIABLE: ""})

    @classmethod
    def locked(cls, prefix: Path) -> "Python":
        """Of one of tfdyno's conda environments."""
        path = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", "")])
        variables = {LOCKED_VARIABLE: str(prefix), "PATH": path}
        return cls(str(prefix / "bin/python"), _ISOLATED | variables)


def users_threads() -> dict[str, str]:
    """The thread counts that this process was started with."""
    return {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}


def for_study(
    study: Study,
    device: str,
    python: Python,
    data: Path | None = None,
    cores: int | None = None,
    name: str = "",
    settings: object = None,
) -> Setup:
    variables = worker_variables(device, python.variables, cores)
    if study.uses_tensorflow and not study.setup:
        variables[HIDDEN_VARIABLE] = _OPTIONAL_FOR_KERAS
    setup = Setup.of_runner(study.runners[device], data, python.executable, variables)
    if study.setup:
        setup = study.setup(settings, python.executable, variables)
    return replace(setup, cores=cores, name=name)


def worker_variables(
    device: str, given: Mapping[str, str] | None = None, cores: int | None = None
) -> dict[str, str]:
    """What a worker needs on top of this process's variables. Those `given` win."""
    given = dict(given or {})
    # Snakemake sets some of these from the submitting machine's cores, and others not at all.
    own = dict.fromkeys(_THREAD_VARIABLES, str(cores or usable_cores()))
    own["KERAS_BACKEND"] = "tensorflow"
    if device == "cpu":
        return own | {"CUDA_VISIBLE_DEVICES": "-1"} | given
    own |= gpu_setup.variables(os.environ | given)
    # Ours hold the given flags too. Only flags that name a toolkit of their own replace them.
    if "XLA_FLAGS" in own and gpu_setup.TOOLKIT_FLAG not in given.get("XLA_FLAGS", ""):
        given.pop("XLA_FLAGS", None)
    return own | given
