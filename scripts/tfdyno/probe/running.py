"""Runs a script to its end, shortened, and says what the whole of it would have taken."""

from __future__ import annotations

import os
import re
import runpy
import sys
import threading
import traceback
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from tfdyno.probe import containment, imports, loops, notebooks, processes, rewriting
from tfdyno.probe.containment.uploads import HeldBack
from tfdyno.probe.ledger import LEDGER, OTHER_CODE, Account, Seconds, Training
from tfdyno.probe.sampling import Samples, sampling
from tfdyno.training import own_code
from tfdyno.util.errors import BadRequest
from tfdyno.util.text import first_few

_NEVER_RESTS = 0.8  # of the training's time
_LEAST_STEP = 0.02  # of it; the samples are too coarse for less
_OF_LENGTHS = re.compile(
    "length|same first dimension|index out of|numbers of samples", re.IGNORECASE
)


@dataclass(frozen=True)
class Projection:
    costs: Seconds
    is_complete: bool  # if not, the script takes longer than that
    has_worked: bool  # whether a model trained or predicted
    remarks: Sequence[str]
    training: Training | None  # the one that takes longest
    samples: Samples

    def share(self, *accounts: Account) -> float:
        """Of the whole script's time."""
        return sum(self.costs.get(a, 0) for a in set(accounts)) / sum(self.costs.values())

    def share_of_kind(self, kind: str) -> float:
        return self.seconds_by_kind.get(kind, 0) / sum(self.costs.values())

    @property
    def seconds_by_kind(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for account, seconds in self.costs.items():
            totals[account.kind] = totals.get(account.kind, 0) + seconds
        return totals


def run_file(file: Path, arguments: Sequence[str], name: str = "__main__") -> dict[str, Any]:
    """As `python FILE` would, or Jupyter, or under another `name` an import. Gives its globals."""
    main = types.ModuleType(name)
    if name == "__main__" or name not in sys.modules:
        sys.modules[name] = main
    sys.argv = [str(file), *arguments]
    file = Path(containment.current.to_read(str(file)))  # AutoGraph reads its source from there
    sys.path.insert(0, str(file.resolve().parent))
    if notebooks.is_notebook(file):
        vars(main).update(notebooks.BUILT_IN)
        texts = notebooks.cells(file)
    else:
        main.__file__ = str(file)
        texts = {str(file): decode_source(file.read_bytes())}
    for part, text in texts.items():
        exec(rewriting.compiled(text, part), vars(main))
    return vars(main)


def run_module(name: str, arguments: Sequence[str], folder: str) -> None:
    """As `python -m NAME` would in that folder."""
    sys.argv = [name, *arguments]
    sys.path.insert(0, folder)
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def project(
    script: Callable[[], object],
    patience: float,
    device: str,
    between_passes: Callable[[Samples], None] | None = None,
) -> Projection:
    """Runs `script`, which may be called once in a process."""
    processes.in_script()
    imports.compile_own_modules_with(rewriting.compiled)
    imports.after("tensorflow", _watch_tensorflow)
    for name in ("keras", "tf_keras"):
        imports.after(name, _watch_keras)
    imports.wrap("argparse:ArgumentParser.error", _note_refusal)
    os.environ["MPLBACKEND"] = "Agg"  # a window would wait to be closed
    os.register_at_fork(after_in_child=LEDGER.end)
    LEDGER.patience, LEDGER.on_first_work = patience, containment.current.keep_downloads
    with sampling() as samples:
        if between_passes:
            LEDGER.between_passes = lambda: between_passes(samples)
        LEDGER.begin()
        try:
            script()
            for thread in threading.enumerate():  # as Python does at its end
                if thread.name.startswith("Thread-") and not thread.daemon:
                    thread.join()
        except processes.TrainsElsewhere as refusal:
            raise refusal.as_error() from None
        except (Exception, SystemExit) as error:
            _forgive(error)
        finally:
            LEDGER.end()
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    if recording := sys.modules.get("tfdyno.probe.tfdata.recording"):
        recording.switch(False)
    if missed := [account.place for account in loops.unreached()]:
        LEDGER.remark(
            f"The branch at {first_few(missed)} was not reached in the shortened loop, so its "
            "time is left out."
        )
    costs = {account: seconds for account, seconds in LEDGER.totals.items() if seconds > 0}
    if samples.setup:
        costs[max(samples.setup, key=samples.setup.__getitem__)] = costs.pop(OTHER_CODE)
    timed = [training for training in LEDGER.trainings.values() if training.examples]
    longest = max(timed, key=lambda t: costs.get(t.step, 0) + costs.get(t.input, 0), default=None)
    if longest and device == "cpu":
        _book_lock_waits(costs, longest, samples)
    if held := containment.current.held_back():
        LEDGER.remark(f"What it sends to or with {held} was held back, and its time is left out.")
    remarks = list(LEDGER.remarks.values())
    has_worked = LEDGER.work_began is not None
    return Projection(costs, LEDGER.is_complete, has_worked, remarks, longest, samples)


def _book_lock_waits(costs: Seconds, training: Training, samples: Samples) -> None:
    """Python input that never rests holds up the step, which needs Python's lock too.

    The input then gets at least its share of the processor's time.
    """
    if sum(samples.computing.values()) < _NEVER_RESTS * LEDGER.in_training or not samples.all_cpu:
        return
    both = training.step_seconds + training.wait_seconds
    own = both * max(_LEAST_STEP, 1 - samples.input_cpu / samples.all_cpu)
    if own < training.step_seconds and training.step in costs:
        moved = costs[training.step] * (1 - own / training.step_seconds)
        costs[training.step] -= moved
        costs[training.input] = costs.get(training.input, 0) + moved
        training.step_seconds, training.wait_seconds = own, both - own


def _watch_tensorflow(module: object) -> None:
    with LEDGER.paused():
        from tfdyno.probe import calls
        from tfdyno.probe.tfdata import reading, recording

        recording.switch(True)
        reading.watch_tensorflow()
        calls.watch_tensorflow()


def _watch_keras(keras: Any) -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise BadRequest(
            f"the script runs Keras on {backend}, and explain watches only TensorFlow. "
            "Set its KERAS_BACKEND to tensorflow"
        )
    with LEDGER.paused():
        from tfdyno.probe import callbacks, calls, fitting, layers, modes

        for watcher in (layers, calls, callbacks, fitting, modes):
            watcher.watch_keras(keras)


def _note_refusal(real: Callable[..., None], parser: object, message: str) -> None:
    """argparse only prints why it exits."""
    try:
        real(parser, message)
    except SystemExit as ending:
        ending.args = (f"{message}. A script's own arguments go after `--`",)
        raise


def _forgive(error: BaseException) -> None:
    """Raises the error again, unless it is a plain end or may be due to the shortening."""
    if isinstance(error, SystemExit) and not error.code:
        return
    traceback.print_exc()
    doubtful: tuple[type, ...] = (HeldBack,) * (LEDGER.work_began is not None)
    if LEDGER.is_shortened:  # such as a check of the accuracy, or a skipped epoch's checkpoint
        is_numbered = re.search(r"\d[^/\s]*\.(keras|h5|ckpt|index|npz)\b", str(error))
        doubtful += (AssertionError, SystemExit, *(OSError, ValueError) * bool(is_numbered))
    last = traceback.extract_tb(error.__traceback__)[-1]
    if not (own_code.is_own(last.filename) and "raise " in str(last.line)):
        is_of_lengths = LEDGER.is_shortened and _OF_LENGTHS.search(str(error))
        doubtful += (ValueError, IndexError) * bool(is_of_lengths or LEDGER.may_lack_items)
        doubtful += (KeyError,) * LEDGER.may_lack_items
    if not isinstance(error, doubtful):
        raise error
    LEDGER.is_complete = False
    LEDGER.remark(
        f"The shortened script stopped with {own_code.described(error)}. That may not happen in "
        "a whole run. The code after it was never reached, and is left out."
    )
