"""How many cores go to other programs, and waiting until none do. Only Linux tells."""

import os
import time
from pathlib import Path
from typing import NamedTuple, Self

from tfdyno.machine.hardware import read_system_file, usable_cores

_BUSY = (0, 1, 2, 7)  # columns of /proc/stat: user, nice, system, and stolen by the host
_BUSY_CORES, _BUSY_SHARE = 0.3, 0.05  # the larger counts. A busy core is counted in ticks of 10 ms
_LOOK_SECONDS = 0.05


def tolerance(usable_cores: int) -> float:
    """The cores that other programs may use on a machine that counts as quiet."""
    return max(_BUSY_CORES, _BUSY_SHARE * usable_cores)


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


class Waiter:
    """Sits out other programs' bursts of work, for at most about half of the time.

    A load that lasts longer than `longest` seconds is taken to be permanent, and ends all waiting.
    """

    def __init__(self, longest: float = 0) -> None:
        self._longest, self._tolerance = longest, tolerance(usable_cores())
        self._started, self.waited, self._was_busy = time.monotonic(), 0.0, False

    def notice(self, cores_taken: float) -> None:
        self._was_busy |= cores_taken > self._tolerance

    @property
    def is_due(self) -> bool:
        worked = time.monotonic() - self._started - self.waited
        return self._was_busy and self._longest > 0 and self.waited < worked + self._longest

    def wait(self) -> None:
        started, self._was_busy = time.monotonic(), False
        while self._cores_taken_now() > self._tolerance:
            if time.monotonic() - started > self._longest:
                self._longest = 0
                break
        self.waited += time.monotonic() - started

    def _cores_taken_now(self) -> float:
        before = Counters.of(os.getpid())
        time.sleep(_LOOK_SECONDS)
        after = Counters.of(os.getpid())
        return after.cores_taken_since(before) if before and after else 0


def _ticks_of(process: int) -> int:
    """With all its descendants, living or not."""
    folder = Path(f"/proc/{process}")
    own = read_system_file(folder / "stat").rpartition(") ")[2].split()[11:15]
    children = " ".join(map(read_system_file, folder.glob("task/*/children"))).split()
    return sum(map(int, own)) + sum(_ticks_of(int(child)) for child in children)
