"""What each stage costs for one element of the whole pipeline.

That is its time for one of its own elements, alone and on inputs from memory, times how many of
them the pipeline uses. Timing ever longer parts of it would fail, as parallel stages overlap.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.explain.observations import Nature
from tfdyno.explain.slices import Drain, Timing
from tfdyno.machine import hardware
from tfdyno.measure.cache import cached
from tfdyno.probe.sampling import sampling
from tfdyno.probe.tfdata import samples
from tfdyno.probe.tfdata.recording import recording, stage_of
from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import devices, iterators
from tfdyno.util.errors import TfdynoError

_FREE = {"prefetch", "with_options", "repeat", "take", "skip", "shuffle", "shard"}
_NESTING = ("interleave", "flat_map")
_SAMPLE_SECONDS, _SLICE_SECONDS = 0.02, 0.06
_COUNT_SECONDS, _LONGEST_COUNT = 0.15, 2
_FEWEST_INPUTS = 4096
_CHEAP_CALL = 2e-4  # seconds
_WAITING_BELOW, _ONE_CORE = 0.4, (0.6, 1.35)  # busy cores


@dataclass(frozen=True)
class Cost:
    stage: Stage
    place: int  # in the pipeline's `upstream()`; for a stage inside another, that one's
    seconds: float
    nature: Nature = Nature.PLAIN


def of_stages(last: Stage, key: object) -> list[Cost]:
    """`key` names this pipeline to later workers, which then need not count again."""
    stages, options = last.upstream(), last.dataset.options()
    counts = cached([key, "counts"], lambda: element_counts(last))
    uses = dict(zip(stages, counts))
    costs: list[Cost] = []
    for place, stage in enumerate(stages):
        if (stage.name in _FREE and stage.inputs) or not stage.name or not uses[stage]:
            continue
        alone = _alone(stage, uses)
        try:
            timing = _time_as_run(alone, stage.name, options)
        except TfdynoError:  # it gives nothing for these few inputs
            continue
        elements = uses[stage.inputs[0] if stage.name == "filter" else stage]
        cost = Cost(stage, place, timing.each * elements, _nature(alone, timing, options))
        costs += _split(cost, [key, place]) if stage.name in _NESTING else [cost]
    return costs


def _time(stage: Stage, options: Any) -> Timing:
    """Its `cores` are those that it would use, since on a busy machine it may get far fewer."""
    with tf.device(devices.HOST):
        drain = Drain(stage.dataset.with_options(options), 1)
        began, before = time.perf_counter(), hardware.seconds_waited_for_cores()
        timing = drain.time_slice(_SLICE_SECONDS)
    denied = max(0, hardware.seconds_waited_for_cores() - before) / (time.perf_counter() - began)
    return replace(timing, processor_seconds=(timing.cores + denied) * timing.seconds)


def _time_as_run(alone: Stage, name: str, options: Any) -> Timing:
    """A cheap map gets one thread. Handing its calls to others would cost more than its work."""
    if name not in ("map", "filter"):
        return _time(alone, options)
    serial = tf.data.Options().merge(options)
    serial.experimental_optimization.map_parallelization = False
    timing = _time(_serial(alone), serial)
    is_serial = name == "filter" or (alone.runs_python and _serial(alone) is alone)
    return timing if is_serial or timing.each < _CHEAP_CALL else _time(alone, options)


def _alone(stage: Stage, uses: dict[Stage, float]) -> Stage:
    """Its inputs end some time, or a stage that drops them all would never return."""

    def from_memory(source: Stage) -> Stage:
        sample = samples.take(source.dataset, _SAMPLE_SECONDS, 2, 256)
        length = max(_FEWEST_INPUTS, round(8 * uses[source] / uses[stage]))
        return Stage.holding(sample.dataset.repeat().take(length))

    inputs = list(map(from_memory, stage.inputs))
    if stage.name == "filter":
        return inputs[0].then(lambda dataset: dataset.map(stage.arguments["predicate"]))
    return stage.on(inputs)


def _nature(stage: Stage, timing: Timing, options: Any) -> Nature:
    waits = None
    if stage.runs_python:
        with sampling(only_input=True) as seen:
            _time(stage, options)
        waits = seen.mostly_waits
    if timing.cores < _WAITING_BELOW if waits is None else waits:
        return Nature.WAITS
    if stage.name == "from_generator":
        return Nature.GENERATOR
    if stage.name == "map" and stage.runs_python and hardware.usable_cores() > 1:
        cores = _time(stage.but(num_parallel_calls=4), options).cores
        return Nature.HOLDS_GIL if _ONE_CORE[0] < cores < _ONE_CORE[1] else Nature.PLAIN
    return Nature.OPAQUE if stage.is_opaque else Nature.PLAIN


def _split(outer: Cost, key: object) -> list[Cost]:
    """Among the stages that its function makes for its first input."""
    (source,), function = outer.stage.inputs, outer.stage.arguments["map_func"]
    element = samples.take(source.dataset, 0, most=1).elements[0]
    try:
        with recording(), tf.device(devices.HOST):
            made = function(*element) if type(element) is tuple else function(element)
            last = stage_of(made)
        inner = of_stages(last, key)
    except Exception:  # it was written to be traced
        inner = []
    if not (total := sum(cost.seconds for cost in inner)):
        return [replace(outer, nature=outer.nature or Nature.OPAQUE)]
    return [
        replace(
            cost,
            stage=cost.stage if cost.stage.site else outer.stage,
            place=outer.place,
            seconds=outer.seconds * cost.seconds / total,
        )
        for cost in inner
    ]


def element_counts(last: Stage) -> list[float]:
    """How many elements each stage gives for one of the last, when nothing works ahead."""
    stages = last.upstream()
    with tf.device(devices.HOST):
        counters = tf.Variable(np.zeros(len(stages), np.int64))
    done: dict[Stage, Stage] = {}
    for place, stage in enumerate(stages):
        done[stage] = _counted(_serial(stage.on([done[s] for s in stage.inputs])), counters, place)
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    seen = np.array(list(_readings(done[last].dataset.with_options(options), counters)))
    return [_slope(column) for column in seen.T]


def _serial(stage: Stage) -> Stage:
    if stage.name == "prefetch" and stage.inputs:
        return stage.inputs[0]
    return stage.but(num_parallel_calls=None) if "num_parallel_calls" in stage.arguments else stage


def _counted(stage: Stage, counters: Any, place: int) -> Stage:
    step = np.arange(counters.shape[0]) == place

    @tf.autograph.experimental.do_not_convert
    def count(*element: Any) -> Any:
        return counters.assign_add(step.astype(np.int64))[place] > 0

    return stage.then(lambda dataset: dataset.filter(count))


def _readings(dataset: Dataset, counters: Any) -> Iterator[Any]:
    """Until every stage has been seen to move, since some work in lumps."""
    first, began = None, 0.0
    for _ in iterators.untuned(dataset):
        yield (reading := counters.numpy())
        if first is None:
            first, began = reading, time.perf_counter()
        enough = _COUNT_SECONDS if (reading > first).all() else _LONGEST_COUNT
        if time.perf_counter() - began > enough:
            return


def _slope(counts: Any) -> float:
    """Between its first and last move, which leaves out what filled a shuffle buffer."""
    moves = [at + 1 for at, (a, b) in enumerate(zip(counts, counts[1:])) if b > a]
    if len(moves) < 2:
        return float(counts[-1] / len(counts))
    return float((counts[moves[-1]] - counts[moves[0]]) / (moves[-1] - moves[0]))
