"""How much of a worker's turn other programs took from it. Only Linux tells."""

import os
import time
from pathlib import Path
from typing import NamedTuple, Self

from tfdyno.machine.hardware import read_system_file, seconds_waited_for_cores


class Counters(NamedTuple):
    """Running totals in seconds, of a worker and of the cores that it may use."""

    clock: float
    own: float  # on a core, with the children that it has waited for
    waited: float  # for a core
    busy: float  # of those cores, with any program
    stolen: float  # from them, by the host of a virtual machine

    @classmethod
    def of(cls, process: int) -> Self | None:
        try:
            names = {f"cpu{core}" for core in os.sched_getaffinity(process)}
        except (AttributeError, OSError):
            return None
        own = read_system_file(Path(f"/proc/{process}/stat")).rpartition(") ")[2].split()[11:15]
        lines = (line.split() for line in read_system_file(Path("/proc/stat")).splitlines())
        cores = [list(map(int, line[1:])) for line in lines if line and line[0] in names]
        tick = 1 / os.sysconf("SC_CLK_TCK")
        return cls(
            time.monotonic(),
            sum(map(int, own)) * tick,
            seconds_waited_for_cores(process),
            sum(sum(core[:3]) for core in cores) * tick,
            sum(core[7] for core in cores) * tick,
        )

    def share_lost_since(self, before: Self) -> list[float]:
        passed = type(self)(*(now - then for now, then in zip(self, before, strict=True)))
        return [
            round(x / passed.clock, 3)
            for x in (passed.busy - passed.own, passed.waited, passed.stolen)
        ] + [round(passed.clock, 3)]
