"""Lets several threads fetch the batches of a `PyDataset` or a `Sequence`."""

from __future__ import annotations

import ast
import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import lines, sources, splices
from tfdyno.probe.ledger import LEDGER, VALIDATION
from tfdyno.probe.lines import Site
from tfdyno.probe.running import Projection
from tfdyno.probe.splices import Splice
from tfdyno.util.errors import Skipped

_WORKERS, _COMPARED = 8, 4
_MOVES_ON = ("next", "seek", "pop", "popleft", "readline", "fetchone", "fetchmany")


def fix(projection: Projection) -> SourceFix:
    edits: list[Splice] = []
    kinds: dict[str, None] = {}
    for training in LEDGER.trainings.values():
        validating = training.step.as_kind(VALIDATION)
        for name, position, cost in (("x", 0, training.input), ("validation_data", 7, validating)):
            data, site = training.given.get(name), training.site
            is_costly = projection.share(cost) >= syntax.WORTH_IT
            if site and is_costly and sources.is_sequence(data) and _has_one(data, training.given):
                _require_thread_safety(data)
                edits += _splices(site, site.argument(name, position), data)
                kinds[type(data).__name__] = None
    if not edits:
        raise syntax.not_applicable("no fit waits for a PyDataset that has one worker")
    text = f"Give {' and '.join(kinds)} {_WORKERS} workers."
    return SourceFix(text, edits, ["Any random draws in it then come in no fixed order."])


def _has_one(data: Any, given: Any) -> bool:
    return getattr(data, "workers", given.get("workers", 1)) <= 1


def _splices(site: Site, argument: ast.expr | None, data: Any) -> list[Splice]:
    workers = {"workers": str(_WORKERS)}
    if not hasattr(data, "workers"):  # Keras 2
        return site.with_arguments(workers)
    if not argument:
        return []
    has_keras_constructor = type(data).__init__.__module__.startswith("keras.")
    is_made_here = getattr(getattr(argument, "func", None), "id", "") == type(data).__name__
    if isinstance(argument, ast.Call) and is_made_here and has_keras_constructor:
        return Site.of(site.file, argument).with_arguments(workers, ["workers"])
    text = splices.text_of(site.file, argument)
    if isinstance(argument, (ast.Name, ast.Attribute, ast.Subscript)):
        return site.preceded_by([f"{text}.workers = {_WORKERS}"])
    name = splices.unused_name(
        site.file, "batches" if argument is site.argument("x", 0) else "held_out"
    )
    made = site.preceded_by([f"{name} = {text}", f"{name}.workers = {_WORKERS}"])
    return [*made, splices.replaced(site.file, argument, name)]


def _require_thread_safety(data: Any) -> None:
    methods = (method for kind in type(data).__mro__ for method in vars(kind).values())
    found = (known[1] for known in map(lines.definition, methods) if known)
    own = [method for method in found if isinstance(method, ast.FunctionDef)]
    fetching = syntax.reached_from([m for m in own if m.name == "__getitem__"], own)
    moved = (c for c in syntax.within(fetching, ast.Call) if syntax.name_of(c) in _MOVES_ON)
    changed = [*syntax.changed_objects(fetching), *(p for c in moved for p in (c, *c.args))]
    keeps_state = "self" in map(syntax.root_of, changed) or any(syntax.within(fetching, ast.Global))
    numbers = range(min(_COMPARED, len(data)))
    if not keeps_state:
        once, again = ([copy.deepcopy(data[at]) for at in numbers] for _ in range(2))
        with ThreadPoolExecutor(_COMPARED) as pool:
            together = list(pool.map(data.__getitem__, numbers))
        keeps_state = _are_equal(once, again) and not _are_equal(once, together)
    if keeps_state:
        name = type(data).__name__
        raise Skipped(f"{name} changes its own state for each batch, which threads would mix up")


def _are_equal(ours: object, theirs: object) -> bool:
    return all(map(np.array_equal, tf.nest.flatten(ours), tf.nest.flatten(theirs)))
