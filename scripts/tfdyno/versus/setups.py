"""The Python and the fingerprint that a request leads to, for a script or a study."""

import os
import sys
from pathlib import Path

from tfdyno import environments
from tfdyno.config.sections import Config
from tfdyno.environments import conda, overlays
from tfdyno.machine.description import Fingerprint
from tfdyno.studies.fingerprints import of_job
from tfdyno.studies.setups import Python
from tfdyno.studies.study import Study
from tfdyno.util.installation import LOCKED_VARIABLE
from tfdyno.util.redaction import redacted
from tfdyno.versus.request import Request

_WIDEST_MARGIN = 0.04


def margin_for(threshold: float) -> float:
    """The half-width at which an interval is narrow enough."""
    return min(_WIDEST_MARGIN, threshold * 0.6)


def python_for(request: Request, config: Config, environment: str) -> Python:
    """`environment` names a locked one, or is empty for the one that runs tfdyno."""
    python = Python.own(request.python) if request.python else Python(sys.executable)
    if environment and not request.python:
        python = Python.locked(environments.provide(environment, _cache(config)))
    executable, variables = python.executable, dict(python.variables)
    if request.requirements:
        executable = overlays.provide(
            executable, request.requirements, _cache(config), config.again
        )
        if locked := variables.get(LOCKED_VARIABLE):
            variables[LOCKED_VARIABLE] = f"{Path(executable).parents[1]}{os.pathsep}{locked}"
    return Python(executable, variables | request.variables)


def fingerprint_of(request: Request, study: Study, python: Python) -> Fingerprint:
    seen = of_job(study, None, Path(), python)
    seen["hardware"]["usable_cores"] = request.cores or seen["hardware"]["usable_cores"]
    for name in request.variables.keys() - seen["variables"].keys():  # not known to change speed
        seen["variables"][name] = redacted(f"{name}={request.variables[name]}").partition("=")[2]
    return seen


def _cache(config: Config) -> Path:
    return conda.cache_folder(config.cluster.environments)
