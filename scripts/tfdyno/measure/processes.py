"""The caller's end of a worker process: starting it, giving it turns, and learning its fate."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import IO

from tfdyno.machine import hardware
from tfdyno.measure import cache, lifetime
from tfdyno.measure.cases import FAILED, MEMORY, Case, Failure, Replicate, redacted_note
from tfdyno.measure.forks import Fork
from tfdyno.measure.tasks import Options, Setup
from tfdyno.util.errors import OUT_OF_MEMORY
from tfdyno.util.files import SCRATCH_VARIABLE, remove_scratch
from tfdyno.util.redaction import redacted

_PIPE_BYTES, _LONGEST_LINE = 1 << 16, 1 << 20
_LOG_EVERY = 0.02  # seconds
_LAST_WORDS_SECONDS = 2  # a process that escaped the kill may hold the pipe open


class WorkerLost(Exception):
    """The worker died or hangs."""

    def __init__(self, reason: str, cause: str = "") -> None:
        self.failure = Failure(FAILED, reason, cause)


def _copy_redacted(printed: IO[bytes], log: int) -> None:
    """The user's code and TensorFlow print errors whole, with addresses and lines of source."""
    held = b""
    with printed:
        while True:
            chunk = os.read(printed.fileno(), _PIPE_BYTES)
            held += chunk
            # Whole lines only, or a secret could be cut in two.
            end = held.rfind(b"\n") + 1 if chunk and len(held) < _LONGEST_LINE else len(held)
            text, held = redacted(held[:end].decode(errors="backslashreplace")), held[end:]
            with suppress(OSError):  # reading must go on, or the worker would block
                os.write(log, text.encode(errors="backslashreplace"))
            if not chunk:
                return
            if len(chunk) < _PIPE_BYTES // 8:
                time.sleep(_LOG_EVERY)  # waking for each line would take time from the case


class Worker:
    """Its first answer, which needs no request, says that its libraries are imported."""

    def __init__(self, setup: Setup, options: Options, parent: "Worker | None" = None) -> None:
        """A `parent` is a worker of a setup that `forks`, and is never asked for a case."""
        self._mark, self._timeout = secrets.token_hex(8), options.timeout
        scratch = options.scratch and options.scratch.absolute()  # the worker may change folder
        self._scratch = scratch and scratch / self._mark
        self._is_paused, self._earlier_kills = False, hardware.kills_for_memory()
        (asked, requests), (answers, answered) = os.pipe(), os.pipe()
        lifeline, self._held = os.pipe()
        # Unbuffered, or `select` would miss an answer that waits in the buffer.
        self._requests, self._answers = os.fdopen(requests, "wb", 0), os.fdopen(answers, "rb", 0)
        self._orders: socket.socket | None = None
        self._logger: threading.Thread | None = None
        variables = {lifetime.MARK_VARIABLE: self._mark}
        if scratch:
            variables[SCRATCH_VARIABLE] = str(self._scratch)
            variables[cache.FOLDER_VARIABLE] = str(scratch / f"cache-{setup.name}")
        descriptors = [asked, answered, lifeline, *options.locks]
        try:
            self._process = (
                parent._fork(variables, descriptors)
                if parent
                else self._start(setup, variables, descriptors, options.log)
            )
        except WorkerLost:
            os.close(self._held)
            raise
        finally:
            for descriptor in (asked, answered, lifeline):
                os.close(descriptor)

    def _start(
        self, setup: Setup, variables: dict[str, str], descriptors: list[int], log: int
    ) -> subprocess.Popen[bytes]:
        asked, answered, lifeline, *locks = descriptors
        order = {"pipes": [asked, answered], "lifeline": lifeline, "locks": locks}
        with ExitStack() as theirs:
            if setup.forks:
                self._orders, other_end = socket.socketpair()
                order["forks"] = theirs.enter_context(other_end).fileno()
                descriptors = [*descriptors, other_end.fileno()]
            started = time.monotonic()
            process = subprocess.Popen(
                setup.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                env={**os.environ, **setup.variables, **variables},
                cwd=setup.folder,
                process_group=0,
            )
        # The worker starts no thread before it has read its order, so all of them inherit this.
        if setup.cores and hasattr(os, "sched_setaffinity"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(process.pid, sorted(os.sched_getaffinity(0))[: setup.cores])
        printed = process.stdout, log
        self._logger = threading.Thread(target=_copy_redacted, args=printed, daemon=True)
        self._logger.start()
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(order | {"started": started}).encode())
        return process

    def _fork(self, variables: dict[str, str], descriptors: list[int]) -> Fork:
        assert self._orders
        self._set_paused(False)  # and it stays so, since it only waits
        try:
            return Fork(self._orders, variables, descriptors)
        except OSError as error:
            raise WorkerLost("the process that it was to be forked from has ended") from error

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def pid(self) -> int:
        return self._process.pid

    def ask(self, case: Case) -> None:
        self._set_paused(False)
        with suppress(BrokenPipeError):  # `answer` finds out why
            self._requests.write(json.dumps(asdict(case)).encode() + b"\n")

    def answer(self, seconds_used: float = 0) -> float | Replicate | Failure:
        """A number is the case's progress. `seconds_used` counts against the time limit."""
        deadline = time.monotonic() + (self._timeout or float("inf")) - seconds_used
        received = b""
        while not received.endswith(b"\n"):
            if (left := deadline - time.monotonic()) <= 0:
                raise WorkerLost(
                    f"it took more than {self._timeout:g} s. Raise timeout, or ask for less"
                )
            # The pipe alone cannot tell: a fork by C code keeps it open.
            has_ended = self.has_ended
            is_ready = select.select([self._answers], [], [], 0 if has_ended else min(left, 1))[0]
            if is_ready and (piece := self._answers.read(1 << 16)):
                received += piece
            elif is_ready or has_ended:
                raise self._death(self._process.wait())
        answer = json.loads(received)
        if "progress" in answer:
            return answer["progress"]
        if "replicate" in answer:
            replicate = Replicate.from_json(answer["replicate"])
            return replace(replicate, notes=list(map(redacted_note, replicate.notes)))
        return Failure(answer["status"], redacted(answer["reason"]), answer.get("cause", ""))

    def pause(self) -> None:
        """Stopped, it can neither spin nor fill a buffer while another is timed."""
        self._set_paused(True)

    def _set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused:
            self._is_paused = is_paused
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGSTOP if is_paused else signal.SIGCONT)

    def end(self) -> None:
        lifetime.kill_all(self.pid, self._mark)
        self._process.wait()
        if self._logger:
            self._logger.join(_LAST_WORDS_SECONDS)
        if self._orders:
            self._orders.close()
        self._requests.close()
        self._answers.close()
        os.close(self._held)
        if self._scratch:
            remove_scratch(self._scratch)

    def _death(self, status: int) -> WorkerLost:
        if status >= 0:
            return WorkerLost(f"its process ended early, with status {status}")
        killed = f"its process was killed by {signal.Signals(-status).name}"
        if -status != signal.SIGKILL:
            return WorkerLost(killed)
        if hardware.kills_for_memory() > self._earlier_kills:
            return WorkerLost(f"{OUT_OF_MEMORY}: {killed}. Choose a smaller size or batch", MEMORY)
        return WorkerLost(f"{killed}, which often means {OUT_OF_MEMORY}")
