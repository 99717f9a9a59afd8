"""Starts the child processes of a study job and turns their fate into results."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from tfdyno.measure.fingerprint import LIBRARY
from tfdyno.measure.format import FAILED, Case, Replicate
from tfdyno.measure.hardware import usable_cores

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


class Setback(NamedTuple):
    status: str
    reason: str


def measure_in_children(
    runner: str, cases: Sequence[Case], data: Path | None, inherited: Sequence[int] = ()
) -> Iterator[tuple[Case, Replicate | Setback]]:
    """Each case with its replicate, or with why it has none.

    A child that dies costs only the case that it was on; a new one takes the rest.
    """
    waiting = list(cases)
    while waiting:
        reading, writing = os.pipe()
        request = {
            "runner": runner,
            "cases": [asdict(case) for case in waiting],
            "data": data and str(data),
            "pipe": writing,
            "started": time.monotonic(),
        }
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "tfdyno.measure.child"],
            stdin=subprocess.PIPE,
            stdout=2,
            pass_fds=(writing, *inherited),
            env=_environment(waiting[0].device),
        )
        os.close(writing)
        try:
            with os.fdopen(reading) as answers:
                assert child.stdin
                with child.stdin:
                    child.stdin.write(json.dumps(request).encode())
                for line in answers:
                    if line.endswith("\n"):
                        yield waiting.pop(0), _outcome(json.loads(line))
            child.wait()
        finally:
            child.kill()
            child.wait()
        if waiting:
            yield waiting.pop(0), Setback(FAILED, _describe_death(child.returncode))


def _outcome(answer: dict[str, Any]) -> Replicate | Setback:
    return Replicate(**answer["replicate"]) if "replicate" in answer else Setback(**answer)


def _environment(device: str) -> dict[str, str]:
    # Snakemake sets some of these from the submitting machine's cores, and others not at all.
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(usable_cores()))
    search_path = (str(LIBRARY.parent), os.environ.get("PYTHONPATH"))
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    environment["KERAS_BACKEND"] = "tensorflow"
    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order of nvidia-smi and the fingerprint
    if device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
    return environment


def _describe_death(status: int) -> str:
    if status >= 0:
        return f"its process ended early, with status {status}"
    hint = ", which often means out of memory" if -status == signal.SIGKILL else ""
    return f"its process was killed by {signal.Signals(-status).name}{hint}"
