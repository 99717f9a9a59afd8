"""The fixes of the pipeline and of the model's mode, as one change to the source."""

from __future__ import annotations

from tfdyno.explain.choosing import Chooser
from tfdyno.explain.fix import Fix
from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import callbacks, modes
from tfdyno.probe.ledger import COMPILE, INPUT, Training
from tfdyno.probe.repeats import NEW_SHAPES
from tfdyno.probe.running import Projection

_WORTH_A_CHANGE = 1.15  # in a short trial
_WORTH_XLA = 1.3  # which also takes time to compile, and alters the numerics


def best(projection: Projection, chooser: Chooser | None) -> SourceFix:
    training = projection.training

    def is_allowed(fix: Fix, gain: float) -> bool:
        least = _WORTH_XLA if fix.mode.jit_compile else _WORTH_A_CHANGE
        return bool(fix.splices) and gain >= least and _trains_the_same(fix, training)

    # Without a model, a trial cannot tell whether the training waits for its input.
    waits = projection.share_of_kind(INPUT)
    is_worth_it = chooser and (chooser.bench.has_model or not training or waits >= syntax.WORTH_IT)
    found = chooser.best(is_allowed) if chooser and is_worth_it else None
    mode = _mode(projection, training) if training and not (found and found.mode.changes) else None
    parts = [fix for fix in (found, mode) if fix]
    if not parts:
        raise syntax.not_applicable("none of them showed promise")
    return SourceFix(
        " ".join(fix.text for fix in parts),
        [splice for fix in parts for splice in fix.splices],
        [caveat for fix in parts for caveat in fix.caveats],
        [number for fix in parts for number in fix.claims],
    )


def _trains_the_same(fix: Fix, training: Training | None) -> bool:
    """Keras runs whole executions, even where that is more steps than it was asked for."""
    if not ((count := fix.mode.steps_per_execution) and training):
        return not fix.mode.precision
    limits = (training.given.get(name) or 0 for name in ("steps_per_epoch", "validation_steps"))
    is_even = not any(limit % count for limit in limits)
    return is_even and not callbacks.works_on_batches(training.given.get("callbacks"))


def _mode(projection: Projection, training: Training) -> Fix | None:
    """The two that are worth a run of the script, even where a step could not be tried."""
    if training.model is None or not (site := modes.compile_site(training.model)):
        return None
    if projection.share(training.step.as_kind(COMPILE, NEW_SHAPES)) >= syntax.WORTH_IT:
        name, caveats = "jit_compile", ["It alters the numerics in the last digits."]
    elif training.model.run_eagerly:
        name, caveats = "run_eagerly", []
    else:
        return None
    text = f"Compile the model at {site} with {name}=False."
    return Fix(text, site.with_arguments({name: "False"}), caveats=caveats)
