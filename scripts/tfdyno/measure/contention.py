"""How many of a worker's cores went to other programs during its turn. Only Linux tells."""

import os
import time
from pathlib import Path
from typing import NamedTuple, Self

from tfdyno.machine.hardware import read_system_file

_BUSY = (0, 1, 2, 7)  # columns of /proc/stat: user, nice, system, and stolen by the host


class Counters(NamedTuple):
    """Running totals in seconds."""

    clock: float
    of_others: float

    @classmethod
    def of(cls, process: int) -> Self | None:
        try:
            names = {f"cpu{core}" for core in os.sched_getaffinity(process)}
        except (AttributeError, OSError):
            return None
        lines = (line.split() for line in read_system_file(Path("/proc/stat")).splitlines())
        busy = sum(int(line[1 + at]) for line in lines if line and line[0] in names for at in _BUSY)
        return cls(time.monotonic(), (busy - _ticks_of(process)) / os.sysconf("SC_CLK_TCK"))

    def cores_taken_since(self, before: Self) -> float:
        return max(0, (self.of_others - before.of_others) / (self.clock - before.clock))


def _ticks_of(process: int) -> int:
    """With all its descendants, living or not."""
    folder = Path(f"/proc/{process}")
    own = read_system_file(folder / "stat").rpartition(") ")[2].split()[11:15]
    children = " ".join(map(read_system_file, folder.glob("task/*/children"))).split()
    return sum(map(int, own)) + sum(_ticks_of(int(child)) for child in children)
