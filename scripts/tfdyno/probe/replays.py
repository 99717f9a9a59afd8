"""Shortens a loop of `predict` without cutting it, which also works inside pandas's `apply`.

Once enough calls are timed, each further one gets an earlier result, and its time is projected.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import tensorflow as tf

from tfdyno.probe import loops, sources
from tfdyno.probe.ledger import LEDGER, Account
from tfdyno.probe.lines import Site
from tfdyno.probe.tfdata import samples

_FEWEST, _WARM_UP = 10, 1  # calls


@dataclass
class _Calls:
    """Those from one line, of one model, on arrays of one shape."""

    seconds: list[float] = field(default_factory=list)
    result: Any = None
    loop_pass: Hashable = None  # of the user's loop around the latest
    in_pass: int = 0  # how many that pass has made


@dataclass
class Predictions:
    """The calls of `predict` at one place."""

    account: Account
    model: Any
    given: Mapping[str, Any]  # to the first
    count: int = 0
    are_single_batches: bool = True


by_site: dict[Site, Predictions] = {}
_calls: dict[Hashable, _Calls] = defaultdict(_Calls)


def note(account: Account, model: Any, given: Mapping[str, Any]) -> None:
    if site := Site.of_caller():
        seen, data = by_site.setdefault(site, Predictions(account, model, given)), given.get("x")
        size = given.get("batch_size") or sources.USUAL_BATCH
        seen.count += 1
        seen.are_single_batches &= sources.is_arrays(data) and samples.examples_in(data) <= size


def made_or_repeated(
    account: Account, model: Any, given: Mapping[str, Any], predict: Callable[[], Any]
) -> Any:
    if not sources.is_arrays(given.get("x")):
        return predict()
    shapes = [tuple(part.shape) for part in tf.nest.flatten(given["x"])]
    calls, loop = _calls[account, id(model), str(shapes)], loops.innermost()
    this_pass = loop, loop and loop.taken
    calls.in_pass, calls.loop_pass = calls.in_pass * (calls.loop_pass == this_pass) + 1, this_pass
    is_many = calls.in_pass > _FEWEST and sum(calls.seconds) > LEDGER.patience
    if calls.seconds[_WARM_UP:] and (is_many or (loop and loop.replayed_until)):
        LEDGER.totals[account] += fmean(calls.seconds[_WARM_UP:])
        LEDGER.is_shortened = True
        text = f"The calls at {account.place} are projected from the first {len(calls.seconds)}."
        LEDGER.remark(text, account)
        return copy.deepcopy(calls.result)
    LEDGER.settle()
    before, result = LEDGER.totals[account], predict()
    calls.seconds.append(LEDGER.totals[account] - before)
    calls.result = result if calls.seconds[_WARM_UP:] else None
    return result
