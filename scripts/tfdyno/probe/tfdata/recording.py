"""Watches the user's code build its pipeline, and keeps that pipeline from writing files."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import threading
import types
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import tensorflow as tf

from tfdyno.probe import lines, private
from tfdyno.probe.ledger import LEDGER
from tfdyno.probe.lines import Site
from tfdyno.probe.tfdata.stages import Arguments, Dataset, Stage, swapped

_READERS = (tf.data.TFRecordDataset, tf.data.TextLineDataset, tf.data.FixedLengthRecordDataset)
_NO_STAGES = {"as_numpy_iterator", "cardinality", "get_single_element", "options", "reduce", "save"}
_numbers = itertools.count()
generators: dict[Stage, Mapping[str, object]] = {}  # with the variables where each was made
unguarded_cache = tf.data.Dataset.cache


_STAGE = "_tfdyno_stage"  # the attribute of a data set that holds it
_recording_thread: int | None = None


def stage_of(dataset: Dataset, site: Site | None = None) -> Stage:
    """One that was made in a way that was not seen is opaque."""
    if _STAGE not in vars(dataset):
        name = type(dataset).__name__.lstrip("_").removesuffix("V2")
        unseen = Stage(name, lambda _: dataset, site=site, number=next(_numbers), is_opaque=True)
        dataset.__dict__[_STAGE] = unseen
    return vars(dataset)[_STAGE]


def _add(
    name: str, make: Callable[[Arguments], Dataset], given: Arguments, dataset: Dataset
) -> None:
    inputs: list[Stage] = []

    def note(source: Dataset) -> Stage:
        inputs.append(stage_of(source))
        return inputs[-1]

    if not name.startswith("from_"):  # whose arguments may be millions of values
        given = swapped({k: _frozen(v) for k, v in given.items()}, tf.data.Dataset, note)
    stage = dataset.__dict__[_STAGE] = Stage(
        name, make, given, inputs, Site.of_caller(), next(_numbers)
    )
    vars(stage)["dataset"] = dataset
    if name == "from_generator" and (frame := next(lines.own_frames(sys._getframe()), None)):
        generators[stage] = ChainMap(dict(frame.f_locals), frame.f_globals)


def switch(is_on: bool) -> None:
    """For the calls of this thread."""
    global _recording_thread
    _install()
    _recording_thread = threading.get_ident() if is_on else None


@contextmanager
def recording(is_on: bool = True) -> Iterator[None]:
    was_on = _recording_thread is not None
    switch(is_on)
    try:
        yield
    finally:
        switch(was_on)


def _is_watching() -> bool:
    """Calls inside another call or a traced function are no stages, and neither are tfdyno's."""
    is_on = _recording_thread == threading.get_ident() and not LEDGER.is_paused
    return is_on and tf.executing_eagerly()


@functools.cache
def _install() -> None:
    """Wraps tf.data for good, since a function that is traced later may ask for a cache file."""
    base = tf.data.Dataset
    for name, entry in list(vars(base).items()):
        function = getattr(base, name)
        if inspect.isfunction(function) and name[0] != "_" and name not in _NO_STAGES:
            watched = _watched(name, _without_files(name, function))
            setattr(base, name, staticmethod(watched) if type(entry) is staticmethod else watched)
    for reader in _READERS:
        reader.__init__ = _watched(reader.__name__.removesuffix("V2"), reader.__init__, reader)
    begin = base.__init__

    def note_unseen(self: Dataset, variant_tensor: Any) -> None:
        begin(self, variant_tensor)
        if _is_watching():
            stage_of(self, Site.of_caller())

    base.__init__ = note_unseen


def _without_files(name: str, method: Callable[..., Dataset]) -> Callable[..., Dataset]:
    """A cache file is left out here. Its first elements are put in its place later."""
    if name not in ("cache", "snapshot"):
        return method

    @private.unconverted
    @functools.wraps(method)
    def in_memory_only(self: Dataset, *args: Any, **named: Any) -> Dataset:
        given = inspect.signature(method).bind(self, *args, **named).arguments
        return self.skip(0) if writes_files(name, given) else method(self, *args, **named)

    return in_memory_only


def writes_files(name: str, arguments: Arguments) -> bool:
    file = arguments.get("filename", "")
    return name == "snapshot" or not (isinstance(file, str) and file == "")


def is_on_disk(stage: Stage) -> bool:
    """Whether it is a cache whose file an earlier run has filled."""
    file = stage.arguments.get("filename")
    return bool(file) and isinstance(file, str) and tf.io.gfile.exists(f"{file}.index")


def _watched(name: str, function: Callable[..., Any], reader: type | None = None) -> Any:
    signature = inspect.signature(function)

    def make(arguments: Arguments) -> Dataset:
        if reader:
            return reader(**arguments)
        bound = inspect.BoundArguments(signature, dict(arguments))
        return function(*bound.args, **bound.kwargs)

    @private.unconverted
    @functools.wraps(function)
    def watched(*args: Any, **named: Any) -> Any:
        if not _is_watching():
            return function(*args, **named)
        with recording(name == "apply"):  # which often calls the methods itself
            result = function(*args, **named)
        given = dict(signature.bind(*args, **named).arguments)
        dataset = given.pop("self") if reader else result
        if isinstance(dataset, tf.data.Dataset) and stage_of(dataset).is_opaque:
            _add(name, make, given, dataset)
        return result

    return watched


def _frozen(value: object) -> object:
    """A function as it is now. One that was made in a loop would later see the loop's last turn."""
    if not (isinstance(value, types.FunctionType) and value.__closure__):
        return value
    with suppress(ValueError):  # a variable that has no value yet
        cells = tuple(types.CellType(cell.cell_contents) for cell in value.__closure__)
        copy = types.FunctionType(
            value.__code__, value.__globals__, value.__name__, value.__defaults__, cells
        )
        copy.__kwdefaults__ = value.__kwdefaults__
        return functools.update_wrapper(copy, value) if vars(value) else copy
    return value
