"""Measures one training case, on the back end that Keras has."""

import math
import resource
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfdyno.machine import hardware
from tfdyno.measure import turns
from tfdyno.measure.cache import cached, known
from tfdyno.measure.cases import MEMORY, Case, Replicate
from tfdyno.studies.training import CLASSIC, MNIST, RESNET50, Options, agreement, load, tuning
from tfdyno.studies.training.stopwatch import Stopwatch
from tfdyno.training import backends, checks, examples, models, own_code
from tfdyno.training.backends.base import Feed
from tfdyno.util.errors import Skipped, TfdynoError, describe_lack_of_memory, is_out_of_memory

_USUAL_ONEDNN = "whether oneDNN is on by default"
_ENDLESS = 10**9  # steps
BACKEND = backends.current()


def measure(case: Case[Options], data: Path | None) -> Replicate:
    """Trains and times one case. Without `data`, it trains on synthetic digits."""
    BACKEND.require_mode(case.variant, case.device)
    onednn = _apply_tuning(case)
    device, is_own = BACKEND.find(case.device), "digest" in case.settings
    if is_own and case.backend:
        _require_portable(case, data)
    try:
        with own_code.blaming(case.settings["model"] if is_own else None):
            replicate = train(case, data, device)
    except Exception as error:
        if case.workload == RESNET50 and is_out_of_memory(error):
            raise Skipped(
                describe_lack_of_memory(error, "Lower training.resnet50_batch"), MEMORY
            ) from None
        raise
    _require_other_onednn(case)
    replicate.values |= onednn
    return replicate


def _apply_tuning(case: Case[Options]) -> dict[str, list[float]]:
    """Before TensorFlow starts its threads. Returns whether oneDNN is on, as a value."""
    if case.backend or case.device != "cpu":
        return {}
    import tensorflow as tf

    from tfdyno.probe.private import has_onednn

    settings = case.settings
    if settings["precision"] == "mixed_bfloat16" and not hardware.has_bfloat16():
        raise Skipped("this processor has no bfloat16 instructions")
    if "threads" in settings:
        exec(tuning.line_for("threads", settings["threads"]), {"tf": tf})
    if "onednn" not in settings:
        cached(_USUAL_ONEDNN, has_onednn)
    elif has_onednn() != (settings["onednn"] == "on"):
        raise Skipped(f"this TensorFlow cannot turn oneDNN {settings['onednn']}")
    _require_other_onednn(case)
    return {"onednn": [float(has_onednn())]}


def _require_other_onednn(case: Case[Options]) -> None:
    """The default is known once a plain case of the job has begun, so this is asked twice."""
    if (wanted := case.settings.get("onednn")) and known(_USUAL_ONEDNN) == (wanted == "on"):
        raise Skipped(f"oneDNN is already {wanted} here, so the plain row measures that")


def _require_portable(case: Case[Options], data: Path | None) -> None:
    source = case.settings["model"]
    try:
        with own_code.blaming(source):
            model = models.build(source, *load.shape_and_classes(case, data))
    except TfdynoError as error:
        raise Skipped(f"it does not build on {case.backend}: {error}") from None
    if models.has_own_step(model):
        raise Skipped("a model with its own train_step is measured on TensorFlow only")


def train(case: Case[Options], data: Path | None, device: str) -> Replicate:
    settings, (shape, classes) = case.settings, load.shape_and_classes(case, data)
    batch_size, seed = settings["batch_size"], settings["seed"]
    at_once = settings["steps_per_execution"]
    build = partial(models.build, settings["model"], shape, classes, seed=seed)

    started = time.perf_counter()
    validation: dict[str, object] = {}
    if not data or case.workload == RESNET50:
        training = examples.synthetic(shape, classes, batch_size, seed)
    else:
        training = BACKEND.read(data, "train")
        if not settings.get("only_steady"):
            validation = BACKEND.validation(BACKEND.read(data, "test"), batch_size)
    if case.workload == CLASSIC and (len(training), (shape, classes)) != (60_000, MNIST):
        raise Skipped("the 12-epoch experiment needs all of MNIST. Set data.source to tfds")
    calls = math.ceil((settings["examples"] or len(training)) / batch_size / at_once)
    steps = calls * at_once
    early_calls = min(calls, math.ceil(agreement.EARLY_STEPS / at_once))
    epochs = settings["epochs"] if validation else 0

    def feed(size: int = batch_size) -> Feed:
        return BACKEND.feed(training, size, seed)

    first_feed = feed()
    with BACKEND.on(device):
        model = build(settings["precision"])
        plain = agreement.Reference(case, model.get_weights(), partial(build, "float32"), feed)
        step_check = BACKEND.step_check(model)
        models.prepare(model, case.variant, at_once)
        step_check.watch_first_step()
        watch = Stopwatch(model, early_calls, max(early_calls, epochs * calls), settings["seconds"])
        ready = watch.now()
        history = {}
        if epochs:
            history = _fit(model, first_feed, watch, steps, epochs=epochs, **validation)
        whole_fit = watch.now() - ready
        values = {"peak_memory": [_peak_memory()]} if epochs else {}
        if watch.progress < 1:  # the configured steps were too few to time well
            _check_finite(_fit(model, feed(), watch, _ENDLESS))
        step_check.check_mode(case.variant, watch.calls * at_once)
        timings = {"setup": [ready - started], "first": [watch.first_call]}
        if step_check.tracing_seconds:
            timings["tracing"] = [step_check.tracing_seconds]
        values |= BACKEND.compile_facts()
        if not settings.get("only_steady"):
            timings["input"] = [load.seconds_for_a_batch(feed())]
            if case.device == "gpu":
                values |= load.of_the_gpu(model, feed(), device, calls)

    turns.hand_back(1)
    with BACKEND.on(device):
        checks.check_precision(model, settings["precision"])
        ran_on = step_check.check_device(device)
        _check_finite(history)
        if ran_on != "cpu" and settings["precision"] == "float32":
            images, _ = training.scaled(slice(checks.IMAGES_CHECKED))
            BACKEND.check_scores(model, plain.build, images, case.variant)
        counts, notes = load.arithmetic_of(case, model, shape)
    notes += BACKEND.labels()

    reference = plain.check(model, device, early_calls * at_once, watch.early_loss)

    timings |= watch.slices.timings(calls_a_timing=calls)
    values |= counts | {
        "steps": [float(steps)],
        "early_loss": [watch.early_loss],
        "reference_loss": [reference],
    }
    if history:
        timings |= {"first_epoch": watch.epochs[:1], "epoch": watch.epochs[1:], "fit": [whole_fit]}
        values["loss"] = checks.loss_in(history)
        if "val_accuracy" in history:  # not if the user's model has its own metrics instead
            values["accuracy"] = history["val_accuracy"]
    return Replicate(timings, steps * batch_size, "examples/s", ran_on, values, notes=notes)


def _fit(model: Any, batches: Feed, watch: Any, steps: int, **more: Any) -> dict[str, list[float]]:
    history = model.fit(
        batches, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[watch], **more
    ).history
    return {name: [float(np.mean(v)) for v in by_epoch] for name, by_epoch in history.items()}


def _check_finite(history: dict[str, list[float]]) -> None:
    checks.check_loss([value for name in history if "loss" in name for value in history[name]])


def _peak_memory() -> float:
    """This process's peak memory in bytes. It is the case's own, as each case has a worker."""
    unit = 1 if sys.platform == "darwin" else 1024
    return float(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
