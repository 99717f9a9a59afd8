"""The Python processes that a script starts. They upload nothing, and may not call `fit`."""

from __future__ import annotations

import builtins
import os
import signal
from pathlib import Path
from typing import Any, NoReturn

from tfdyno.probe import containment, imports, loops, revision, rewriting
from tfdyno.util.errors import BadRequest

_WORKER_VARIABLE = "TFDYNO_SCRIPT_PROCESS"


class TrainsElsewhere(BaseException):
    """It passes through the script's own `except Exception`."""

    def as_error(self) -> BadRequest:
        return BadRequest(
            "the script calls fit in another process, where it cannot be shortened. Explain the "
            "script that this process runs, or let it train in one process, as with n_jobs=1"
        )


def in_script() -> None:
    def refuse(number: int, frame: object) -> NoReturn:
        signal.signal(number, signal.SIG_IGN)
        raise TrainsElsewhere

    signal.signal(signal.SIGUSR2, refuse)
    folders = (str(Path(__file__).with_name("children")), os.environ.get("PYTHONPATH"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ[_WORKER_VARIABLE] = str(os.getpid())
    _in_any()


def in_child() -> None:
    """A fork needs none of this, since it has what its parent had."""
    containment.enter_child()
    revision.import_from_clone()
    _in_any()


def _in_any() -> None:
    setattr(builtins, rewriting.NAME, loops)  # joblib sends rewritten functions to its workers
    for keras in ("keras", "tf_keras"):
        imports.wrap(f"{keras}:Model.fit", _fit)


def _fit(real: Any, *args: Any, **named: Any) -> Any:
    if (script := int(os.environ.get(_WORKER_VARIABLE, os.getpid()))) != os.getpid():
        os.kill(script, signal.SIGUSR2)
        signal.pause()
    return real(*args, **named)
