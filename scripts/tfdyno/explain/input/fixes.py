"""Changes to a pipeline that leave its elements the same. Each raises `Skipped` with why not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tensorflow as tf

from tfdyno.explain.cases import NOT_APPLICABLE
from tfdyno.explain.fix import Edit, Fix
from tfdyno.explain.input import randomness
from tfdyno.machine import hardware
from tfdyno.probe.splices import Splice, unused_name
from tfdyno.probe.tfdata import samples
from tfdyno.probe.tfdata.stages import Stage
from tfdyno.util.errors import Skipped

_AUTO = "tf.data.AUTOTUNE"
_WORTH_IT = 0.08  # of the input's time
_MANY_CALLS = 16
_PARAMETERS = {
    "map": ("map_func", "num_parallel_calls"),
    "interleave": ("map_func", "cycle_length", "block_length", "num_parallel_calls"),
}
_READERS = ("TFRecordDataset", "TextLineDataset", "FixedLengthRecordDataset")
# After any other stage, another order would mean other elements.
_ANY_ORDER = {"map", "filter", "shuffle", "repeat", "prefetch", "with_options", "unbatch", "cache"}
_ANY_ORDER |= {"batch", "padded_batch", "ragged_batch", "bucket_by_sequence_length", "interleave"}


@dataclass(frozen=True)
class Profile:
    """A pipeline, and what the first round found out about its stages, in their order."""

    last: Stage
    shares: Sequence[float]  # of the input's time
    waits: Sequence[bool]
    key: object  # for the cache
    script: Path | None = None

    @property
    def stages(self) -> list[Stage]:
        return self.last.upstream()

    def share_of(self, stage: Stage) -> float:
        return self.shares[self.stages.index(stage)]

    def costly(self, *names: str) -> list[Stage]:
        """With any others that the same line made, since they would change with it."""
        named = [stage for stage in self.stages if stage.name in names and stage.is_users_call]
        return [
            stage
            for stage in named
            if sum(self.share_of(s) for s in named if s.site == stage.site) >= _WORTH_IT
        ]

    def after(self, stage: Stage) -> list[Stage]:
        return [other for other in self.stages if stage in other.upstream()[:-1]]

    def is_only_one_of_its_line(self, stage: Stage) -> bool:
        return bool(stage.site) and sum(other.site == stage.site for other in self.stages) == 1


def replacing(stages: Sequence[Stage], change: Callable[[Stage], Stage]) -> Edit:
    numbers = {stage.number for stage in stages}
    return lambda last: last.rewritten(lambda s: change(s) if s.number in numbers else s)


def listed(stages: Sequence[Stage]) -> str:
    return " and ".join(dict.fromkeys(stage.label for stage in stages))


def _with_arguments(
    stages: Sequence[Stage], text: str, caveats: Sequence[str] = (), **values: int
) -> Fix:
    written = {k: _AUTO if value == tf.data.AUTOTUNE else str(value) for k, value in values.items()}
    if any(map(randomness.draws_in, stages)):
        caveats = [*caveats, "Its random draws then come in no fixed order, even with a seed."]
    splices: list[Splice] = []
    for stage in stages:
        assert stage.site
        splices += stage.site.with_arguments(written, _PARAMETERS.get(stage.name, ()))
    return Fix(
        text.format(listed(stages)),
        list(dict.fromkeys(splices)),
        [replacing(stages, lambda stage: stage.but(**values))],
        caveats=caveats,
        claims=frozenset(stage.number for stage in stages),
    )


def _calls(stage: Stage) -> int:
    asked = int(stage.arguments.get("num_parallel_calls") or 1)
    return hardware.usable_cores() if asked == tf.data.AUTOTUNE else asked


def _safe_in_parallel(stages: Sequence[Stage]) -> list[Stage]:
    safe = [stage for stage in stages if _gives_the_same(stage)]
    if not safe:
        raise Skipped(f"{listed(stages)} keeps state, so parallel calls could change its results")
    return safe


def _gives_the_same(stage: Stage) -> bool:
    if randomness.draws_in(stage):  # its state is then a seed, as in Keras's random layers
        return True
    if any("Variable" in name and "Assign" in name for name in stage.operations()):
        return False
    sample = samples.take(stage.inputs[0].dataset, 0.02, 8, 32)
    serial = stage.on([Stage.holding(sample.dataset)]).but(num_parallel_calls=None)
    if randomness.shows_in(stage):  # such as a crop, which cannot be compared
        return True
    if stage.runs_python and any(seen := randomness.rerun(serial)):
        return seen.draws
    one, other = (
        samples.take(way.dataset, 0.1, 8, 32).elements
        for way in (serial, serial.but(num_parallel_calls=4))
    )
    return samples.are_same(one, other)


def parallel(profile: Profile) -> Fix:
    stages = [s for s in profile.costly("map") if _calls(s) < max(2, hardware.usable_cores())]
    if not stages:
        raise Skipped("no costly map of yours runs one call at a time", NOT_APPLICABLE)
    text = "Let {} make parallel calls."
    return _with_arguments(_safe_in_parallel(stages), text, num_parallel_calls=tf.data.AUTOTUNE)


def threads(profile: Profile) -> Fix:
    waiting = [s for s in profile.costly("map") if profile.waits[profile.stages.index(s)]]
    if not (stages := [stage for stage in waiting if _calls(stage) < _MANY_CALLS]):
        raise Skipped("no costly map of yours mostly waits", NOT_APPLICABLE)
    stages = _safe_in_parallel(stages)
    text = f"Let {{}}, which mostly waits, make {_MANY_CALLS} calls at once, on as many threads."
    calls = _with_arguments(stages, text, num_parallel_calls=_MANY_CALLS)
    pool = tf.data.Options()
    pool.threading.private_threadpool_size = _MANY_CALLS  # the shared pool has one for each core
    site = stages[0].site
    assert site
    name = unused_name(site.file, "pool")
    lines = [
        f"{name} = tf.data.Options()",
        f"{name}.threading.private_threadpool_size = {_MANY_CALLS}",
    ]
    return replace(
        calls,
        splices=[
            *site.preceded_by(lines),
            *calls.splices,
            *site.followed_by(f".with_options({name})"),
        ],
        edits=[*calls.edits, lambda last: last.then(lambda dataset: dataset.with_options(pool))],
    )


def reads(profile: Profile) -> Fix:
    if serial := [stage for stage in profile.costly("interleave") if _calls(stage) == 1]:
        text = "Let {} read in parallel."
        return _with_arguments(serial, text, num_parallel_calls=tf.data.AUTOTUNE)
    readers = [
        stage
        for stage in profile.costly(*_READERS)
        if not stage.arguments.get("num_parallel_reads")
        and (stage.inputs or tf.size(tf.constant(_as_text(stage.arguments["filenames"]))) > 1)
    ]
    if not (stages := readers or profile.costly("flat_map")):
        raise Skipped(
            "no costly stage of yours reads several sources one after another", NOT_APPLICABLE
        )
    if ordered := [s for one in stages for s in profile.after(one) if s.name not in _ANY_ORDER]:
        raise Skipped(f"parallel reads change the order, on which {ordered[0].label} depends")
    caveats = ["The elements are the same, but come in another order."]
    if readers:
        text = "Let {} read several files at once."
        return _with_arguments(readers, text, caveats, num_parallel_reads=tf.data.AUTOTUNE)
    return _flat_maps_interleaved(stages, caveats)


def _as_text(names: object) -> object:
    return names if tf.is_tensor(names) else [str(name) for name in tf.nest.flatten(names)]


def _flat_maps_interleaved(stages: Sequence[Stage], caveats: Sequence[str]) -> Fix:
    def interleaved(stage: Stage) -> Stage:
        function = stage.arguments["map_func"]
        return stage.inputs[0].then(
            lambda dataset: dataset.interleave(function, num_parallel_calls=tf.data.AUTOTUNE)
        )

    sites = dict.fromkeys(stage.site for stage in stages if stage.site)
    more = {"num_parallel_calls": _AUTO}
    return Fix(
        f"Make {listed(stages)} a parallel interleave.",
        [s for site in sites for s in (*site.renamed("interleave"), *site.with_arguments(more))],
        [replacing(stages, interleaved)],
        caveats=caveats,
        claims=frozenset(stage.number for stage in stages),
    )


def prefetch(profile: Profile) -> Fix:
    last = profile.last
    while last.name in ("with_options", "repeat", "take") and last.inputs:
        last = last.inputs[0]
    if last.name == "prefetch":
        raise Skipped("the pipeline already ends with it")
    site = profile.last.site
    is_editable = site and profile.is_only_one_of_its_line(profile.last)
    return Fix(
        f"End the pipeline with .prefetch({_AUTO}).",
        site.followed_by(f".prefetch({_AUTO})") if site and is_editable else (),
        [lambda stage: stage.then(lambda dataset: dataset.prefetch(tf.data.AUTOTUNE))],
    )
