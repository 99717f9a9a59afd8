"""The fix that moves maps behind the batch, so that each is called once for many examples."""

from collections.abc import Sequence
from dataclasses import replace
from unittest import mock

import tensorflow as tf

from tfdyno.explain.cases import NOT_APPLICABLE
from tfdyno.explain.fix import Fix
from tfdyno.explain.input import randomness
from tfdyno.explain.input.fixes import Profile, listed, replacing
from tfdyno.probe import lines
from tfdyno.probe.lines import Site
from tfdyno.probe.splices import Splice
from tfdyno.probe.tfdata import samples
from tfdyno.probe.tfdata.stages import Arguments, Dataset, Stage
from tfdyno.util.errors import Skipped

_COMMUTING = ("shuffle", "repeat", "prefetch", "take", "skip", "with_options")
_WORTH_IT = 0.1  # of the input's time
_PARSE_ONE, _PARSE_ANY = "parse_single_example", "parse_example"
_COMPARED = 3  # batches


def batching(profile: Profile) -> Fix:
    reason = ""
    for batch in (stage for stage in profile.stages if stage.name == "batch" and stage.inputs):
        maps = _maps_before(batch, profile)
        # As many as will work. Those nearest the batch have to go first.
        while sum(map(profile.share_of, maps)) >= _WORTH_IT:
            if not (reason := _obstacle(maps, batch)):
                return _moved(maps, batch)
            maps = maps[1:]
    raise (
        Skipped(reason)
        if reason
        else Skipped("no costly map of yours comes just before a batch", NOT_APPLICABLE)
    )


def _maps_before(batch: Stage, profile: Profile) -> list[Stage]:
    maps: list[Stage] = []
    stage = batch.inputs[0]
    while stage.inputs and (stage.name == "map" or stage.name in _COMMUTING):
        if sum(stage in other.inputs for other in profile.stages) > 1:
            break
        if stage.name == "map":
            if not (stage.is_users_call and profile.is_only_one_of_its_line(stage)):
                break
            maps.insert(0, stage)
        stage = stage.inputs[0]
    return maps


def _on(source: Stage, stages: Sequence[Stage]) -> Stage:
    for stage in stages:
        source = stage.on([source])
    return source


def _single_parsers(stage: Stage) -> list[Site]:
    return lines.calls_in(stage.arguments["map_func"], _PARSE_ONE)


def _for_batches(stage: Stage) -> Stage:
    """As if its function called `parse_example`, which takes one record or many."""
    if not _single_parsers(stage):
        return stage

    def make(arguments: Arguments) -> Dataset:
        with mock.patch.object(tf.io, _PARSE_ONE, tf.io.parse_example):
            return stage.make(arguments)  # which traces the function

    return replace(stage, make=make)


def _obstacle(maps: Sequence[Stage], batch: Stage) -> str:
    if random := next(filter(randomness.shows_in, maps), None):
        return f"{random.label} is random, and a batch might share one draw"
    count = _COMPARED * int(batch.arguments["batch_size"])
    source = Stage.holding(samples.take(maps[0].inputs[0].dataset, 0.3, count // 3, count).dataset)
    batch = batch.but(drop_remainder=False)
    try:
        after = samples.take(_on(source, [batch, *map(_for_batches, maps)]).dataset, 1).elements
    except Exception:  # whatever the user's function raises
        return f"{maps[0].label} does not accept a batch"
    before = samples.take(_on(source, [*maps, batch]).dataset, 1).elements
    if list(map(samples.shapes_of, before)) != list(map(samples.shapes_of, after)):
        return f"{maps[0].label} gives other shapes for a batch"
    return (
        "" if samples.are_same(before, after) else f"{maps[0].label} gives other values for a batch"
    )


def _moved(maps: Sequence[Stage], batch: Stage) -> Fix:
    def without_maps(stage: Stage) -> Stage:
        return stage.inputs[0]

    parsers = [site for stage in maps for site in _single_parsers(stage)]
    renames = [splice for site in parsers for splice in site.renamed(_PARSE_ANY)]
    moved = list(map(_for_batches, maps))
    return Fix(
        f"Move {listed(maps)} behind {batch.label}{f', and call {_PARSE_ANY}' * bool(parsers)}.",
        _splices(maps, batch, renames),
        [replacing(maps, without_maps), replacing([batch], lambda stage: _on(stage, moved))],
        claims=frozenset(stage.number for stage in (*maps, batch)),
    )


def _splices(maps: Sequence[Stage], batch: Stage, renames: Sequence[Splice]) -> list[Splice]:
    sites, end = [stage.site for stage in maps if stage.site], batch.site
    cuts = [cut for site in sites if (cut := site.cut_out())]
    if not (end and len(cuts) == len(maps) and all(map(end.shares_function_with, sites))):
        return []
    # A lambda's text moves with its map.
    apart = [r for r in renames if not any(cut.overlaps(r) for cut in cuts)]
    calls = "".join(cut.text for cut in cuts).replace(_PARSE_ONE, _PARSE_ANY)
    return [*(replace(cut, text="") for cut in cuts), *end.followed_by(calls), *apart]
