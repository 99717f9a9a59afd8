"""Times the waits for the input of `fit`, `evaluate` and `predict`, and counts its examples."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import tensorflow as tf

from tfdyno.probe import countdown, imports, loops, private, sources
from tfdyno.probe.ledger import COMPILE, LEDGER, Account
from tfdyno.probe.tfdata import lengths, recording, samples
from tfdyno.probe.tfdata.pipelines import Pipeline
from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import devices, iterators

_Real = Callable[..., Any]
_FIRST_WAIT = "_tfdyno_first_wait"  # an attribute of an iterator, with the account for that
_readers: list[Reader] = []
_is_in_graphs = False  # whether this Keras takes its batches inside a graph


def watch_tensorflow() -> None:
    imports.wrap_attribute(tf.data.Dataset, "__iter__", _begin_pass)
    for name in ("__next__", "get_next", "get_next_as_optional"):
        imports.wrap(f"{private.ITERATOR}.{name}", _next)


class Reader:
    """The input of one `fit`, `evaluate` or `predict`."""

    def __init__(self, given: Mapping[str, Any], account: Account) -> None:
        data = given.get("x")
        self.account, self.has_stand_ins = account, False
        self._given, self._is_dataset = given, isinstance(data, tf.data.Dataset)
        self.source: Stage | None = recording.stage_of(data) if self._is_dataset else None
        self._pass: tuple[Pipeline, Any] | None = None  # the latest, with its iterator
        self._filling = 0.0  # projected seconds, which its first step would have waited
        self.waits = account  # for the next step's
        self._taken: list[Any] = []
        self._size, self._booked = 0, dict(LEDGER.totals)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with LEDGER.paused():
            _noted_in_graphs()  # made now, since a graph cannot
        _readers.append(self)
        try:
            with nullcontext() if self._is_dataset else recording.recording(False):
                yield
        finally:
            _readers.pop()

    def length(self) -> int | None:
        return lengths.of(self.source) if self._is_dataset and self.source else None

    def begin(self, dataset: Dataset, iterate: _Real) -> Any:
        if not self._is_dataset:  # Keras made it, from arrays or Python code
            if sources.may_be_read_again(self._given):
                self.source = Stage(self.account.name, lambda _: dataset, is_opaque=True)
            return iterate(dataset)
        pipeline = Pipeline(recording.stage_of(dataset))
        dataset, self._filling = pipeline.for_a_pass()
        self.waits = pipeline.first_wait(self.account)
        self.has_stand_ins |= dataset is not pipeline.last.dataset
        self._pass = pipeline, iterate(dataset)
        return self._pass[1]

    def note(self, element: Any) -> None:
        self._taken.append(element)  # looked at later, while the ledger is paused

    def end_step(self) -> int:
        """Books the waits inside a graph. Returns the size of the batch, in values."""
        waits, self.waits = self.waits, self.account
        LEDGER.totals[waits] += self._filling
        self._filling = 0
        while self._taken:
            LEDGER.examples += samples.examples_in(batch := self._taken.pop())
            self._size = sum(part.shape.num_elements() for part in samples.tensors_of(batch))
        if _is_in_graphs:
            waited, examples, size = map(float, _noted_in_graphs().numpy())
            _noted_in_graphs().assign([0, 0, 0], read_value=False)
            LEDGER.settle()
            grown = {a: now - self._booked.get(a, 0) for a, now in LEDGER.totals.items()}
            traced = (a for a in grown if a.kind == COMPILE and grown[a] > waited)
            LEDGER.move(waited, next(traced, LEDGER.current), waits)
            self._booked = dict(LEDGER.totals)
            if examples:
                LEDGER.examples += examples
                self._size = int(size)
        return self._size

    def end(self, was_cut: bool) -> None:
        """At the end of an epoch."""
        if not (self._pass and self._pass[0].end_pass(was_cut)):
            return
        pipeline, iterator = self._pass
        if samples.is_endless(pipeline.last.dataset):  # Keras goes on with the same iterator
            with LEDGER.paused(), tf.device(devices.HOST):
                iterators.restart(iterator, pipeline.for_a_pass()[0])
                iterator.get_next()


def _begin_pass(real: _Real, dataset: Dataset) -> Any:
    if not (LEDGER.is_running and tf.executing_eagerly()):
        return real(dataset)

    def iterate(read: Dataset) -> Any:
        # A release idles only now and then, and each of the few that are timed would count often.
        return iterators.with_quick_release(real(read), read)

    if _readers and not LEDGER.is_open:
        return _readers[-1].begin(dataset, iterate)
    pipeline, loop = Pipeline(recording.stage_of(dataset)), loops.innermost()
    if loop and loop.is_at_work:
        dataset, filling = pipeline.for_a_pass()
        LEDGER.totals[pipeline.first_wait(LEDGER.current)] += filling
    if loop and LEDGER.is_open and not loop.source:
        loop.source = pipeline
    iterator = iterate(dataset)
    iterator.__dict__[countdown.REMAINING] = pipeline.remaining
    iterator.__dict__[_FIRST_WAIT] = pipeline.first_wait(LEDGER.current)
    return iterator


@functools.cache
def _noted_in_graphs() -> Any:
    """The seconds waited and the examples since a step last ended, and the latest batch's size."""
    with tf.device(devices.HOST):
        return private.plain_variable(tf.zeros(3, tf.float64))


def _next(real: _Real, iterator: Any) -> Any:
    if not (_readers and LEDGER.is_running) or LEDGER.is_open:
        first = vars(iterator).pop(_FIRST_WAIT, None)
        with LEDGER.booking(first) if first and LEDGER.is_watching else nullcontext():
            return real(iterator)
    reader = _readers[-1]
    if not tf.executing_eagerly():
        is_split = (
            tf.distribute.has_strategy() and tf.distribute.get_strategy().num_replicas_in_sync > 1
        )
        return real(iterator) if is_split else _next_in_graph(real, iterator)
    with LEDGER.booking(reader.waits):
        got = real(iterator)
    if not isinstance(got, tf.experimental.Optional):
        reader.note(got)
    else:
        got.get_value = functools.partial(_noting, reader, type(got).get_value, weakref.proxy(got))
    return got


def _noting(reader: Reader, real: _Real, optional: Any) -> Any:
    reader.note(element := real(optional))
    return element


def _next_in_graph(real: _Real, iterator: Any) -> Any:
    global _is_in_graphs
    _is_in_graphs = True

    def measures(element: Any) -> Any:
        parts = samples.tensors_of(element)
        first = next((part for part in parts if part.shape.rank != 0), [0])
        size = tf.add_n([tf.size(part) for part in parts])
        return tf.cast([tf.shape(first)[0], size], tf.float64)

    with tf.device(devices.HOST):
        began = tf.timestamp()
    with tf.control_dependencies([began]):
        got = real(iterator)
    with tf.device(devices.HOST):
        if isinstance(got, tf.experimental.Optional):
            nothing = tf.zeros(2, tf.float64)
            seen = tf.cond(got.has_value(), lambda: measures(got.get_value()), lambda: nothing)
        else:
            seen = measures(got)
        with tf.control_dependencies([seen]):
            waited = tf.timestamp() - began
        noted = _noted_in_graphs()
        done = noted.assign(noted * [1, 1, 0] + tf.stack([waited, seen[0], seen[1]]))
        if isinstance(got, tf.experimental.Optional):
            return got
        with tf.control_dependencies([done]):  # or the step might run before the second stamp
            return tf.nest.map_structure(lambda t: t if t is None else tf.identity(t), got)
