"""A worker's end of the pipes to its caller, which hands out the turns."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tfdyno.machine.hardware import read_system_file
from tfdyno.util.files import JsonObject

_LONGEST_SPIN = 0.25  # Intel's OpenMP spins for 0.2 s after its work
_USUAL_SPIN = 0.01
_GLANCE = 0.0005
_THREADS = Path("/proc/self/task")


@dataclass(frozen=True)
class Line:
    requests: IO[str]
    answers: IO[str]
    worker: int  # its process id

    def tell(self, answer: JsonObject) -> None:
        text = json.dumps(answer, allow_nan=False)
        if os.getpid() != self.worker:  # a fork by the user's code that returned instead of ending
            os._exit(0)
        print(text, file=self.answers, flush=True)

    def next_request(self) -> JsonObject:
        """Waits for it. An empty one means that there is none."""
        return json.loads(self.requests.readline() or "{}")

    def exchange(self, answer: JsonObject) -> JsonObject:
        """Ends a turn, and waits for the next."""
        self.tell(answer)
        return self.next_request()


_open_line: Line | None = None


def connect(requests: int, answers: int) -> Line:
    global _open_line
    _open_line = Line(os.fdopen(requests), os.fdopen(answers, "w"), os.getpid())
    return _open_line


def hand_back(progress: float) -> None:
    """A trial's `yield`, for a case whose loop is a library's. It needs a process to itself."""
    if _open_line and not _open_line.exchange({"progress": progress}):
        os._exit(0)


def wait_until_idle() -> None:
    """Thread pools spin after their work, which would slow the next case in this process."""
    if not _THREADS.exists():
        time.sleep(_USUAL_SPIN)
        return
    deadline = time.perf_counter() + _LONGEST_SPIN
    while _running_threads() > 1 and time.perf_counter() < deadline:
        time.sleep(_GLANCE)


def _running_threads() -> int:
    """The process's CPU clock would not do: it learns of other threads only every few ms."""
    states = (
        read_system_file(thread / "stat").rpartition(") ")[2] for thread in _THREADS.iterdir()
    )
    return sum(state.startswith("R") for state in states)
