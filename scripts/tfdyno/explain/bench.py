"""A script set up in a worker: its input, its step and their union, as they are or with a fix."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from statistics import fmean

import tensorflow as tf

from tfdyno.explain.cases import Options
from tfdyno.explain.fix import Fix
from tfdyno.explain.input import faults
from tfdyno.explain.input.steady import Steady
from tfdyno.explain.loading import Script
from tfdyno.explain.slices import Drain, Feed, Timed
from tfdyno.explain.step import synthetic
from tfdyno.explain.step.trainer import Mode, Trainer, Training
from tfdyno.measure.cases import Case
from tfdyno.measure.timing import time_call
from tfdyno.probe.tfdata import samples
from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import devices
from tfdyno.util.errors import TfdynoError

_SAMPLE_SECONDS, _FEWEST_BATCHES, _MOST_BATCHES = 0.2, 4, 64
_EARLY_STEPS = 4
_AS_IT_IS = Fix("")


class Bench:
    def __init__(self, case: Case[Options], script: Script) -> None:
        self.key, self.script, self.has_model = (
            [case.workload, case.device],
            script,
            script.has_model,
        )
        self.device = devices.find(case.device)
        self._trainers: dict[Mode, Trainer] = {}
        steady = Steady(case.workload, Path.cwd())
        with faults.blaming_a_stage(script.last):
            self.last = script.last and steady(script.last)
        self.remarks = steady.remarks
        if self.last:
            batches = self.last.dataset
        else:
            batch_size = case.settings.get("batch_size", 32)
            batches = synthetic.dataset_for(script.model, batch_size, script.seed)
            self.remarks += [
                f"The script has no data set, so it got made-up batches of {batch_size}."
            ]
        self.remarks += script.remarks
        with faults.blaming_a_stage(self.last):
            self.sample = samples.take(batches, _SAMPLE_SECONDS, _FEWEST_BATCHES, _MOST_BATCHES)
        if not self.sample.elements:
            raise TfdynoError(f"the data set of {script.file.name} is empty")
        self.first_seconds = time_call(self.trainer) if self.has_model else 0

    @cached_property
    def examples_each(self) -> float:
        """The examples in one element of the data set."""
        if self.script.last and not (self.has_model or self.script.is_batched):
            return samples.examples_each(self.script.last, self.sample)
        return fmean(map(samples.examples_in, self.sample.elements))

    @property
    def may_change_input(self) -> bool:
        """Not if Keras made the pipeline, from arrays or Python code."""
        return bool(self.last and any(stage.site for stage in self.last.upstream()))

    @cached_property
    def shapes(self) -> int:
        return len(set(map(samples.shapes_of, self.sample.elements)))

    @cached_property
    def _early_batches(self) -> Dataset:
        """The first batches, in two shapes if there are, so that the step is traced for any."""
        shapes = list(map(samples.shapes_of, self.sample.elements))
        other = next((at for at, shape in enumerate(shapes) if shape != shapes[0]), 0)
        with tf.device(devices.HOST):
            first = self.sample.dataset.take(_EARLY_STEPS - 1)
            batches = first.concatenate(self.sample.dataset.skip(other).take(1))
            # Keras 2 takes several steps an execution only if it knows how many there are.
            count = min(_EARLY_STEPS, len(shapes) + 1)
            return batches.apply(tf.data.experimental.assert_cardinality(count))

    def trainer(self, mode: Mode = _AS_IT_IS.mode) -> Trainer:
        if mode not in self._trainers:
            trainer = Trainer(self.script, mode)
            trainer.warm_up(self._early_batches)
            self._trainers[mode] = trainer
        return self._trainers[mode]

    def input(self, last: Stage | None = None) -> Timed:
        last = last or self.last
        assert last
        return Drain(last.dataset, self.sample.seconds_each if last is self.last else 1)

    def step(self, mode: Mode = _AS_IT_IS.mode) -> Timed:
        with tf.device(devices.HOST):
            return Training(self.trainer(mode), Feed(self.sample.dataset.repeat(), alone=0))

    def whole(self, fix: Fix = _AS_IT_IS) -> Timed:
        """`fit`, or the half of it that the script has."""
        if not self.last:
            return self.step(fix.mode)
        last = fix.applied_to(self.last)
        if not self.has_model:
            return self.input(last)
        # The sample's own pace is a safe guess: Python's cost is in it, and no tuning.
        alone = self.sample.seconds_each or float("inf")
        feed = Feed(last.dataset, alone)
        return Training(self.trainer(fix.mode), feed)
