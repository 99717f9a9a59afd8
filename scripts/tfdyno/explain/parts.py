"""Times the parts of a script that has run: its input, its step, both together, and the fixes."""

from __future__ import annotations

import time
import traceback
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from tfdyno.explain import cases, causes
from tfdyno.explain.bench import Bench
from tfdyno.explain.cases import Options
from tfdyno.explain.choosing import Chooser
from tfdyno.explain.input import faults, files
from tfdyno.explain.loading import Script
from tfdyno.explain.observations import Cause, Change, Observations, StageLine
from tfdyno.explain.patched import Offer, SourceFix
from tfdyno.explain.slices import Timed
from tfdyno.explain.source import offering
from tfdyno.explain.source import training as training_fixes
from tfdyno.explain.whole import Ran
from tfdyno.machine.cold_reads import MANY_READERS
from tfdyno.measure.cache import cached
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Trial
from tfdyno.probe import ledger, splices
from tfdyno.probe.ledger import Account, Training
from tfdyno.probe.running import Projection
from tfdyno.training import devices, metal, own_code
from tfdyno.util.errors import Skipped

_READERS = {cases.DISK: 1, cases.PARALLEL_DISK: MANY_READERS}
_OF_THE_INPUT = (cases.INPUT, cases.STAGES, *_READERS)
_SLICES, _LONGEST_SLICE = 4, 1  # seconds
_REFERENCE_STRETCH = 1.5  # its noise is in every fix's gain
# About how often the cases of one round compile, take a step and wait for a batch, and for how
# many times the case's seconds they may do so.
_COMPILES, _STEPS, _BATCHES, _BUDGET = 2, 60, 40, 40


class Parts:
    """If they cannot be timed apart, the rates are those that the shortened run showed."""

    def __init__(self, case: Case[Options], ran: Ran) -> None:
        self._ran, self._training = ran, ran.projection.training
        self._ran_on = devices.short_name(devices.find(case.device))
        self._chooser: Chooser | None = None
        self._obstacle = "" if self._training else "the script does not train"
        self._offer: Offer | None = None
        self._causes: list[tuple[Account, Cause]] = []
        if Offer.is_due(case):  # now, since timing the parts changes the script's modes
            self._causes = list(causes.find(ran.projection, case.device))
            first = Offer(ran.began, ran.took, early=ran.early)
            self._offer = offering.with_fixes(
                first, ran.projection, offering.makers_for(case.device)
            )
        if ran.functions:
            self._chooser, self._obstacle = Chooser(Bench(case, ran.functions), case.device), ""
        elif self._training:
            self._set_up(case, self._training)

    def _set_up(self, case: Case[Options], training: Training) -> None:
        budget, options = _BUDGET * case.settings["seconds"], case.settings
        self._obstacle, has_input = cached(
            [case.workload, "obstacle"], lambda: _obstacle(training, self._ran, max(budget, 25))
        )
        if not has_input:
            return
        file = Path(options["file"] or training.step.file)
        script = Script.of_training(training, file, options["seed"], not self._obstacle)
        try:
            self._chooser = Chooser(Bench(case, script), case.device, time.monotonic() + budget)
        except Exception as error:  # such as a file that the script has closed by its end
            traceback.print_exc()
            self._obstacle = f"its training cannot be started again ({own_code.described(error)})"

    def measure(self, case: Case[Options]) -> Trial:
        variant = case.variant
        if variant == cases.SCRIPT:
            if self._offer:
                last = {cases.TRAINING: self._for_the_script}
                offering.with_fixes(self._offer, self._ran.projection, last).leave(case)
            yield 1
            return self._ran.replicate(self._causes)
        if self._chooser and (variant in _OF_THE_INPUT or not self._obstacle):
            try:
                return (yield from _timed(self._chooser, case))
            except Skipped:
                raise
            except Exception as error:
                if self._ran.functions:
                    raise
                traceback.print_exc()  # the script itself has worked, so this is no fault of its
                if variant not in (cases.STEP, cases.FIT):
                    raise Skipped(f"it could not be timed: {own_code.described(error)}") from error
        if not (self._training and variant in (cases.STEP, cases.FIT)):
            raise Skipped(self._obstacle)
        yield 1
        seen = self._training
        each = seen.step_seconds + seen.wait_seconds * (variant == cases.FIT)
        if each <= 0:
            raise Skipped("every step that was seen compiled")
        return _replicate(seen.examples, [each], self._ran_on)

    def _for_the_script(self, projection: Projection) -> SourceFix:
        """The best fixes of the pipeline and the mode, as a change to the source."""
        if not (cases.wants_patch() or (self._obstacle and self._training)):
            raise Skipped("they are timed on the training alone", cases.NOT_APPLICABLE)
        return training_fixes.best(projection, self._chooser)


def _obstacle(training: Training, ran: Ran, budget: float) -> tuple[str, bool]:
    """Why the step is not timed again, and whether the input is."""
    if not training.source:
        return "its input cannot be read again", False
    if _BATCHES * training.wait_seconds > 2 * budget:
        return "a batch takes too long", False
    if training.model is None:
        return "the script trains in a loop of its own", True
    if training.model.distribute_strategy.num_replicas_in_sync > 1:
        return "the script trains on several devices", True
    compiled = training.step.as_kind(ledger.COMPILE)
    needed = _COMPILES * ran.projection.costs.get(compiled, 0) + _STEPS * training.step_seconds
    return "a step takes too long" * (needed > budget), True


def _timed(chooser: Chooser, case: Case[Options]) -> Trial:
    bench, variant = chooser.bench, case.variant
    if variant in _OF_THE_INPUT and not bench.last:
        raise Skipped("the script has no data set")
    if variant == cases.STEP and not bench.has_model:
        raise Skipped("the script has no model")
    if variant == cases.STAGES:
        return (yield from _stages(chooser))
    if variant in _READERS:
        return (yield from _disk(bench, case))
    timed, observed = _subject(chooser, variant)
    seconds = case.settings["seconds"]
    length = min(seconds / _SLICES, _LONGEST_SLICE)
    if variant == cases.whole_of(case.settings["parts"]):
        seconds *= _REFERENCE_STRETCH
        observed = replace(observed, remarks=tuple(bench.remarks))
    with faults.blaming_a_stage(bench.last):
        steady = yield from _slices(timed, seconds, length)
    has_step = bench.has_model and variant != cases.INPUT
    ran_on = bench.trainer().ran_on(bench.device) if has_step else "cpu"
    observed = replace(observed, labels=tuple(metal.labels()) if has_step else ())
    replicate = observed.attach_to(_replicate(bench.examples_each, steady, ran_on))
    if variant == cases.STEP:
        replicate.timings["first"] = [bench.first_seconds]
    return replicate


def _subject(chooser: Chooser, variant: str) -> tuple[Timed, Observations]:
    """What this variant times."""
    bench = chooser.bench
    if variant in (cases.INPUT, cases.STEP):
        return bench.input() if variant == cases.INPUT else bench.step(), Observations()
    if variant == cases.FIT:
        return bench.whole(), Observations()
    parts, fix = (
        chooser.combined() if variant == cases.COMBINED else ([], chooser.promising(variant))
    )
    change = Change(fix.text, splices.as_diff(fix.splices), tuple(fix.caveats), tuple(parts))
    return bench.whole(fix), Observations(change=change)


def _slices(timed: Timed, seconds: float, length: float) -> Generator[float, None, list[float]]:
    steady: list[float] = []
    used = 0.0
    while used + length / 2 < seconds or len(steady) < 2:
        yield min(used / seconds, 0.9)
        timing = timed.time_slice(length)
        steady.append(timing.each)
        used += timing.seconds
    yield 1
    return steady


def _replicate(examples_each: float, steady: list[float], ran_on: str) -> Replicate:
    """`steady` is in seconds an element."""
    scale = cases.EXAMPLES_A_TIMING / examples_each
    timings = {"steady": [seconds * scale for seconds in steady]}
    return Replicate(timings, cases.EXAMPLES_A_TIMING, "examples/s", ran_on)


def _disk(bench: Bench, case: Case[Options]) -> Trial:
    """The rate in examples that the disk could feed, if nothing were cached or decoded."""
    assert bench.last
    names, bytes_each = files.read_by(bench.last.dataset)
    if not names:
        raise Skipped("its input reads no files, once its caches are full")
    cold, seconds = files.cold(tuple(names)), case.settings["seconds"] / 2
    steady = yield from cold.slices(_READERS[case.variant], seconds)
    replicate = _replicate(bench.examples_each, [each * bytes_each for each in steady], "cpu")
    replicate.values["example_bytes"] = [bytes_each / bench.examples_each]
    return replicate


def _stages(chooser: Chooser) -> Trial:
    """Its time is that of all stages, one after another."""
    if not (chooser.bench.may_change_input and (costs := chooser.costs)):
        raise Skipped("no stage could be timed alone")
    yield 1
    each, stages = chooser.bench.examples_each, []
    for cost in costs:
        place = (site.file, site.line, site.statement) if (site := cost.stage.site) else ()
        stages.append((StageLine(cost.stage.name, cost.nature, *place), cost.seconds / each))
    replicate = _replicate(each, [sum(cost.seconds for cost in costs)], "cpu")
    return Observations(tuple(stages)).attach_to(replicate)
