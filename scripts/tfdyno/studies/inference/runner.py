"""Measures one case of the inference study."""

import time
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Budget, Trial, repeat, time_call
from tfdyno.studies.inference import LATENCY, PREDICT, Options
from tfdyno.studies.training import load
from tfdyno.training import checks, devices, metal, models, own_code
from tfdyno.training.tensorflow_checks import checking_inference

_MODES = {PREDICT: "", "call": "eager"}
_BATCHES_A_PREDICT = 8  # it is meant for many, and spends tens of milliseconds on starting
_MOST_LATENCIES = 150  # about, that a replicate keeps, unless `calls` is more


@cache
def _model(name: str, shape: tuple[int, ...], classes: int, seed: int, device: str) -> Any:
    """Or its error. Each new attempt would word that with other numbers in the layers' names."""
    try:
        with tf.device(device):
            model = models.build(name, shape, classes, seed=seed)
    except Exception as error:
        return error
    metal.guard(model, "call")
    return model


def measure(case: Case[Options], data: Path | None) -> Trial:
    assert data
    load.BACKEND.require_mode(case.variant, case.device)
    settings, (shape, classes) = case.settings, load.shape_and_classes(case, data)
    with own_code.blaming(settings["model"] if "digest" in settings else None):
        device = devices.find(case.device)
        model = _model(settings["model"], shape, classes, settings["seed"], device)
        if isinstance(model, Exception):
            raise model
        return (yield from _timed(case, model, shape, device))


def _note_last_batch(model: Any, ends: list[float]) -> None:
    """Notes when each `predict` has its last scores. Then it idles; see training/iterators.py."""
    real, numbers = model.predict_function, count(1)

    def noted(data: Any) -> Any:
        scores = real(data)
        if next(numbers) % _BATCHES_A_PREDICT == 0:
            devices.wait_for(scores)
            ends.append(time.perf_counter())
        return scores

    model.predict_function = noted


def _timed(case: Case[Options], model: Any, shape: tuple[int, ...], device: str) -> Trial:
    settings, size = case.settings, case.settings["batch_size"]
    batches = _BATCHES_A_PREDICT if case.variant == PREDICT and size > 1 else 1
    images = np.random.default_rng(settings["seed"]).random((batches * size, *shape), np.float32)
    names: dict[str, Any] = {"tf": tf, "model": model}
    exec(settings["code"], names)
    infer: Callable[[np.ndarray], np.ndarray] = names["infer"]
    if case.variant == PREDICT:
        model.predict_function = None  # so that each size traces its own

    with (
        tf.device(device),
        checking_inference(model, _MODES.get(case.variant, case.variant), device),
    ):
        scores: list[np.ndarray] = []
        first = time_call(lambda: scores.append(infer(images)))
    ran_on = devices.short_name(device)
    with tf.device(devices.HOST):
        expected = np.asarray(model(images[: min(size, checks.IMAGES_CHECKED)], training=False))
    checks.check_scores(scores[0][: len(expected)], expected, case.variant)

    ends: list[float] = []
    if batches > 1 and model.predict_function:  # the user's model may have a predict of its own
        _note_last_batch(model, ends)

    def timed() -> float:
        with tf.device(device):  # not across a slice's end, or it would apply to other cases
            started = time.perf_counter()
            infer(images)
            return (ends.pop() if ends else time.perf_counter()) - started

    seconds = settings["seconds"]
    calls = 0 if settings.get("only_steady") else settings["calls"]
    slices = yield from repeat(timed, Budget(seconds, fewest_slices=2, fewest_calls=calls))
    timings = {"first": [first]} | slices.timings(calls_a_timing=1 / batches)
    if size == 1:
        timings[LATENCY] = slices.calls[:: max(1, len(slices.calls) // max(_MOST_LATENCIES, calls))]
    values, notes = load.arithmetic_of(case, model, shape, trains=False)
    return Replicate(timings, size, "examples/s", ran_on, values, notes=notes + metal.labels())
