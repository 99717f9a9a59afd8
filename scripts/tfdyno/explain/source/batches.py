"""Larger batches: for the validation as a fix, and for the training as advice."""

from __future__ import annotations

import tensorflow as tf

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import sources
from tfdyno.probe.ledger import LEDGER, VALIDATION, Training
from tfdyno.probe.running import Projection
from tfdyno.probe.tfdata import samples

# Validation keeps nothing for a backward pass, so this many times the training's batch fits.
_SAFE_FACTOR = 8
_LARGEST, _MOST_VALUES = 1024, 250_000  # small examples may come in more than that
_SMALL_BATCH, _SHORT_STEP, _FACTOR = 32, 0.005, 4


def for_validation(projection: Projection) -> SourceFix:
    edits, sizes = [], []
    for training in LEDGER.trainings.values():
        is_costly = projection.share(training.step.as_kind(VALIDATION)) >= syntax.WORTH_IT
        if training.site and is_costly and (size := _validation_size(training)):
            edits += training.site.with_arguments({"validation_batch_size": str(size)})
            sizes.append(f"{size} at {training.site}")
    if not edits:
        raise syntax.not_applicable("no fit has a costly validation on small batches of arrays")
    caveat = "The validation's figures may differ in their last digits."
    return SourceFix(
        f"Validate in batches of {' and '.join(sizes)}.", edits, [caveat], kinds=[VALIDATION]
    )


def _validation_size(training: Training) -> int:
    given = training.given
    data = given.get("x") if given.get("validation_split") else given.get("validation_data")
    if data is None or not sources.is_arrays(data) or given.get("validation_steps"):
        return 0
    values = sum(tf.TensorShape(part.shape[1:]).num_elements() for part in tf.nest.flatten(data))
    usual = given.get("batch_size") or sources.USUAL_BATCH
    size = max(_SAFE_FACTOR * round(training.examples), min(_LARGEST, _MOST_VALUES // values))
    size = 2 ** (size.bit_length() - 1)
    now = given.get("validation_batch_size") or usual
    return size if min(size, samples.examples_in(data)) >= 2 * now else 0


def for_training(projection: Projection) -> SourceFix:
    training = projection.training
    if not (training and training.site and projection.share(training.step) >= 0.4):
        raise syntax.not_applicable("the script does not spend its time in the steps of a fit")
    size = training.given.get("batch_size") or sources.USUAL_BATCH
    is_small = size <= _SMALL_BATCH and training.step_seconds <= _SHORT_STEP
    if not (is_small and sources.is_arrays(training.given.get("x"))):
        raise syntax.not_applicable("no fit takes short steps on small batches of arrays")
    return SourceFix(
        f"Train in batches of {_FACTOR * size} at {training.site}.",
        training.site.with_arguments({"batch_size": str(_FACTOR * size)}, ("x", "y", "batch_size")),
        ["That changes the training, and may need another learning rate."],
        is_advice=True,
    )
