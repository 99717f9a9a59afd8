"""Runs the whole script in a worker that takes turns with another one's, as `versus` does.

A turn ends between two passes of a loop. The script's clock stands still until the next.
"""

from __future__ import annotations

import json
import math
import time
from dataclasses import dataclass, field

from tfdyno.explain import whole
from tfdyno.explain.cases import Options
from tfdyno.measure import turns
from tfdyno.measure.cases import Case, Note, Replicate
from tfdyno.measure.timing import SLICE_SECONDS
from tfdyno.probe.ledger import LEDGER
from tfdyno.probe.sampling import Samples

# Values of a replicate that say what work the script does, and kinds of its notes.
BATCH, EPOCHS, WEIGHTS, EXAMPLES = "batch", "epochs", "weights", "examples"
LOSSES, ENDLESS = "losses", "endless"
_BUSY = 0.25  # of a core; a script that uses less mostly waits
_USUAL_WORK = 5  # seconds, for the progress bar


@dataclass
class _Turns:
    began: float = -math.inf  # by the ledger's `real`
    clocks: tuple[float, float] = field(default_factory=lambda: _clocks())

    def between_passes(self, samples: Samples) -> None:
        if LEDGER.real - self.began < SLICE_SECONDS:
            return
        passed, computed = (now - then for now, then in zip(_clocks(), self.clocks))
        # A wait for a disk or a network would end for free during the other's turn.
        if computed > _BUSY * passed and not samples.mostly_waits:
            worked = LEDGER.real - (LEDGER.work_began or 0)
            with LEDGER.stopped():
                turns.hand_back(worked / (worked + _USUAL_WORK))
        self.began, self.clocks = LEDGER.real, _clocks()


def _clocks() -> tuple[float, float]:
    return LEDGER.clock(), time.process_time()


def measure(case: Case[Options]) -> Replicate:
    # A GPU would go on with its queued work during the other's turn.
    ran = whole.run(case, _Turns().between_passes if case.device == "cpu" else None)
    import tensorflow as tf

    ran.device = case.device if tf.config.list_logical_devices("GPU") else "cpu"
    replicate = ran.replicate()
    replicate.values |= {name: [count] for name, count in _work_of(ran).items() if count}
    replicate.notes += [Note(LOSSES, json.dumps(ran.early)), *[Note(ENDLESS)] * LEDGER.is_endless]
    return replicate


def _work_of(ran: whole.Ran) -> dict[str, float]:
    from tfdyno.probe import layers, private  # only now, since they import TensorFlow

    fits = [training for training in LEDGER.trainings.values() if training.model is not None]
    epochs = sum(fit.given.get("epochs", 1) - fit.given.get("initial_epoch", 0) for fit in fits)
    work = {EXAMPLES: LEDGER.examples + LEDGER.skipped_examples, EPOCHS: float(epochs)}
    if training := ran.projection.training:
        steps = 1 if training.model is None else private.steps_an_execution(training.model)
        updated = (v for update in layers.updates[training.step].values() for v in update.variables)
        work[BATCH] = training.examples / steps
        work[WEIGHTS] = sum(math.prod(variable.shape) for variable in updated)
    return work
