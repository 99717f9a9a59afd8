"""What a caller gives to `rounds.measure`, and what it gets back."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from tfdyno.measure.cases import PENDING, Case, Replicate
from tfdyno.util.installation import ROOT


@dataclass(frozen=True, eq=False)
class Setup:
    """How to start a worker. worker.py says what the command must read and answer."""

    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)  # on top of the caller's own
    folder: Path | None = None  # its current directory
    cores: int | None = None  # by default all that the caller may use
    name: str = ""  # for messages, where several setups are compared
    # Whether a round may start it once, and fork workers from that. Only for a Python worker on
    # Linux, whose imports start no thread that it needs.
    forks: bool = False

    @classmethod
    def of_runner(
        cls,
        runner: str,
        data: Path | None = None,
        python: str = sys.executable,
        variables: Mapping[str, str] = MappingProxyType({}),
    ) -> "Setup":
        """A Python worker that hands each case, and `data`, to `measure` in the module `runner`."""
        command = [python, "-P", "-m", "tfdyno.measure.worker", runner, *[str(data)] * bool(data)]
        # That Python need not have tfdyno installed.
        folders = (str(ROOT / "scripts"), {**os.environ, **variables}.get("PYTHONPATH"))
        return cls(command, {**variables, "PYTHONPATH": os.pathsep.join(filter(None, folders))})


@dataclass(frozen=True, eq=False)
class Task:
    """One case in one setup."""

    case: Case
    setup: Setup
    group: str = ""  # the tasks of a group are alive together, and take turns
    process: str = ""  # tasks share a worker if this and their setup are the same
    reference: "Task | None" = None  # extra rounds narrow the ratio to this task of its group
    is_measured_once: bool = False  # in the last round
    expected_seconds: float = 1  # of one replicate with its set-up, to estimate the time left
    steady_seconds: float = 0  # the same where only the steady timing is taken, if that is less
    phase: int = 0  # it begins once those of its group in a lower one are done


@dataclass
class Series:
    """All that was measured of one task."""

    status: str = PENDING
    reason: str = ""  # why it failed or was skipped
    cause: str = ""  # the kind of that reason, if the runner gave one
    replicates: list[Replicate] = field(default_factory=list)
    calibration: list[float] = field(default_factory=list)  # its seconds near each replicate


@dataclass(frozen=True)
class Options:
    """What holds for all workers of one call."""

    seed: int = 0  # of the order of turns
    timeout: float | None = None  # seconds for one replicate, without its waits for a turn
    scratch: Path | None = None  # each worker gets a folder in this one, which is then removed
    log: int = 2  # the file descriptor for what they print
    locks: Sequence[int] = ()  # descriptors that workers hold too, in case they outlive the caller
    starts_ahead: bool = False  # idle cores may start the workers of later rounds
    one_worker_at_a_time: bool = False  # as a GPU in exclusive mode demands
    # The files of a compiler's cache, such as a GPU driver's. If a group's first round adds to
    # them, it timed the compiler, and is repeated. That round gets `compile_seconds` more time.
    compiled_files: Callable[[], set[Path]] | None = None
    compile_seconds: float = 0
    wait_for_quiet: float = 0  # the most seconds for which other programs may hold up a slice
