"""What is known of whatever a script gives to `fit` or `predict`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import tensorflow as tf

from tfdyno.probe.ledger import INPUT, Account
from tfdyno.probe.tfdata import lengths, recording, samples
from tfdyno.training.own_code import is_own

USUAL_BATCH = 32  # that Keras makes of arrays


def _is_loader(data: Any) -> bool:
    return any(kind.__name__ == "DataLoader" for kind in type(data).__mro__)


def is_sequence(data: Any) -> bool:
    return any(kind.__name__ in ("PyDataset", "Sequence") for kind in type(data).__mro__)


def is_arrays(data: Any) -> bool:
    return all(hasattr(part, "shape") for part in tf.nest.flatten(data))


def may_be_read_again(given: Mapping[str, Any]) -> bool:
    """A generator is used up, and workers would fill their queues while others are timed."""
    data = given.get("x")
    options = {**getattr(data, "__dict__", {}), **given}  # Keras 2 takes them in `fit`
    workers = (
        getattr(data, "workers", options.get("workers", 1)) - 1 + options.get("num_workers", 0)
    )
    return not (inspect.isgenerator(data) or workers > 0 or options.get("use_multiprocessing"))


def account_of(data: Any, call: Account) -> Account:
    """For the waits for this data, at the user's line that makes it."""
    if isinstance(data, tf.data.Dataset):
        site = recording.stage_of(data).site
        return Account(INPUT, site.file, site.line) if site else call.as_kind(INPUT)
    maker = data.dataset if _is_loader(data) else data
    methods = (getattr(type(maker), name, None) for name in ("__getitem__", "__next__", "__iter__"))
    codes = (getattr(data, "gi_code", None), *(getattr(m, "__code__", None) for m in methods))
    name = "arrays" if is_arrays(data) else getattr(data, "__name__", type(maker).__name__)
    for code in codes:
        if code and is_own(code.co_filename):
            return Account(INPUT, code.co_filename, code.co_firstlineno, name)
    return call.as_kind(INPUT, name)


def examples_in(data: Any) -> int | None:
    """All of them, if that can be known exactly."""
    if isinstance(data, tf.data.Dataset):
        return lengths.examples_of(recording.stage_of(data))
    with suppress(TypeError, NotImplementedError):
        if _is_loader(data):
            return len(data) * data.batch_size if data.drop_last else len(data.dataset)
        if is_sequence(data):
            first, last = (samples.examples_in(data[at]) for at in (0, len(data) - 1))
            return (len(data) - 1) * first + last
    return samples.examples_in(data) if is_arrays(data) else None
