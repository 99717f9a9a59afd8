"""A study runner for real child processes. It logs each call, and misbehaves as a file tells it."""

import os
import signal

from tfdyno.errors import Skipped
from tfdyno.measure.format import Replicate


def measure(case, data):
    with (data / "calls").open("a") as calls:
        print(case.workload, os.getpid(), os.environ["NUMBA_NUM_THREADS"], file=calls)
    if (data / f"{case.workload}.raise").exists():
        raise ValueError("a wrong\nanswer")
    if (data / f"{case.workload}.kill").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if (data / f"{case.workload}.hang").exists():
        signal.pause()
    if (data / f"{case.workload}.greed").exists():
        bytearray(1 << 60)
    if (data / f"{case.workload}.skip").exists():
        raise Skipped("no peer")
    return Replicate({"steady": [0.5]}, 1, "things/s", "cpu")
