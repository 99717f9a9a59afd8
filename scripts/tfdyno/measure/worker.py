"""A worker: a fresh process that sets its cases up once, and runs a slice when it is told to.

Usage: python -m tfdyno.measure.worker RUNNER [DATA]

Any program can be a worker. On standard input it gets one JSON object, whose `pipes` are the file
descriptors on which it is asked and on which it answers, with a JSON object on each line. Its
first answer, {"progress": 0}, says that it is ready. Each request is a case, which is to run for
one turn. The answer is {"progress": 0 to 1}, or at the case's end {"replicate": ...} or
{"status": "failed" or "skipped", "reason": ...}.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select

from tfdyno.measure import forks, lifetime, turns
from tfdyno.measure.cache import DiedBefore
from tfdyno.measure.cases import FAILED, FOLLOWS, MEMORY, REQUEST, SKIPPED, Case, Replicate
from tfdyno.measure.timing import Trial
from tfdyno.util.errors import BadRequest, Skipped, describe_error, is_out_of_memory
from tfdyno.util.files import JsonObject
from tfdyno.util.garbage import without_collecting

# Packages that the runner's libraries import where they are installed, and that it does not need.
HIDDEN_VARIABLE = "TFDYNO_HIDDEN_PACKAGES"


@contextmanager
def _hiding(packages: str) -> Iterator[None]:
    hidden = set(packages.split()) - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


class _Cases:
    """The cases that this worker has begun."""

    def __init__(self, runner: str, data: Path | None, started: float) -> None:
        self._runner, self._data = runner, data
        self._trials: dict[str, Trial] = {}
        self._latest = ""
        # Each case meets the same error, and reports it.
        with (
            suppress(Exception),
            without_collecting(),
            _hiding(os.environ.get(HIDDEN_VARIABLE, "")),
        ):
            importlib.import_module(runner)
            gc.freeze()  # or the first collections would each go through all that was imported
        self._startup = time.monotonic() - started

    def take_turn(self, case: Case) -> JsonObject:
        if self._latest not in ("", case.key):
            turns.wait_until_idle()
        self._latest = case.key
        try:
            outcome = self._advance(case)
            if not isinstance(outcome, Replicate):
                return {"progress": outcome}
            answer = self._described(outcome)
        except Skipped as skipped:
            answer = {"status": SKIPPED, "reason": str(skipped), "cause": skipped.cause}
        except Exception as error:
            print(f"--- {case.key} failed", file=sys.stderr)
            traceback.print_exc()
            cause = MEMORY if is_out_of_memory(error.__cause__ or error) else ""
            cause = REQUEST if isinstance(error, BadRequest) else cause
            cause = FOLLOWS if isinstance(error, DiedBefore) else cause
            answer = {"status": FAILED, "reason": describe_error(error), "cause": cause}
        self._trials.pop(case.key, None)
        return answer

    def _advance(self, case: Case) -> float | Replicate:
        if case.key not in self._trials:
            print(f"--- {case.key}", file=sys.stderr, flush=True)
            begun = importlib.import_module(self._runner).measure(case, self._data)
            if isinstance(begun, Replicate):
                return begun
            self._trials[case.key] = begun
        try:
            return next(self._trials[case.key])
        except StopIteration as end:
            return end.value

    def _described(self, replicate: Replicate) -> JsonObject:
        replicate.timings["startup"] = [self._startup]
        for timings in replicate.timings.values():  # five digits keep run files small
            timings[:] = (float(f"{seconds:.5g}") for seconds in timings)
        answer = {"replicate": replicate.to_json()}
        json.dumps(answer, allow_nan=False)  # a figure that is not finite fails only its case
        return answer


def main() -> None:
    order = json.load(sys.stdin)
    with suppress(OSError):  # when memory runs out, Linux should kill this rather than its caller
        Path("/proc/self/oom_score_adj").write_text("1000")
    lifetime.bind_to_caller(order["lifeline"], [*order["pipes"], *order["locks"]])
    line = turns.connect(*order["pipes"])
    runner, *data = sys.argv[1:]
    cases = _Cases(runner, Path(*data) if data else None, order["started"])
    line.tell({"progress": 0})
    # What comes first decides whether it does cases, or is the parent of those that do.
    if "forks" in order and order["forks"] in select([order["forks"], line.requests], [], [])[0]:
        asked, answered, lifeline, *locks = forks.serve(order["forks"])
        lifetime.bind_to_caller(lifeline, [asked, answered, *locks])
        lifetime.keep(line)  # or its descriptors would be given out again
        line = turns.connect(asked, answered)
        line.tell({"progress": 0})
    request = line.next_request()
    while request:
        answer = cases.take_turn(Case(**request))
        sys.stdout.flush()  # the caller ends a worker without warning
        request = line.exchange(answer)


if __name__ == "__main__":
    main()
