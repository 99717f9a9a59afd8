"""Brings a pipeline into the state of its later epochs, in about a second whatever its size."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from tfdyno.explain.input import randomness
from tfdyno.machine import hardware
from tfdyno.measure.cache import cached
from tfdyno.probe.tfdata import pipelines, samples
from tfdyno.probe.tfdata.recording import unguarded_cache, writes_files
from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import iterators
from tfdyno.util.files import scratch_folder

_FILL_SECONDS = 0.3
_SHUFFLE_SECONDS = 0.03
_UNKNOWN_LENGTH = 10**7
_LONG = 1  # seconds of waiting, which are worth a remark
_cache_numbers = itertools.count()


@dataclass
class Steady:
    """Caches are full, if need be of a sample that repeats. Shuffle buffers are quick to fill."""

    script: str
    scratch: Path
    remarks: list[str] = field(default_factory=list)

    def __call__(self, last: Stage) -> Stage:
        order = {stage.number: at for at, stage in enumerate(last.upstream())}

        def edit(stage: Stage) -> Stage:
            if stage.name in ("cache", "snapshot") and stage.inputs:
                return self._filled(stage, order[stage.number])
            if stage.name == "shuffle" and stage.inputs:
                return self._quick_to_fill(stage, order[stage.number])
            return stage

        return last.rewritten(edit)

    def _filled(self, cache: Stage, place: int) -> Stage:
        (source,), where = cache.inputs, f"The {cache.name} at {cache.site or 'its end'}"
        if samples.is_endless(source.dataset):
            self.remarks.append(f"{where} follows an endless repeat, so it only ever grows.")
            return source
        if random := next((s for s in source.upstream() if randomness.shows_in(s)), None):
            self.remarks.append(
                f"{where} comes after the random {random.name} at {random.site or 'its start'}, "
                "so every epoch gets the same draws."
            )
        sample, is_file = (
            samples.take(source.dataset, _FILL_SECONDS, 2),
            writes_files(cache.name, cache.arguments),
        )
        length = len(sample.elements) if sample.is_whole else samples.known_length(source.dataset)
        if not sample.is_whole and (each := self._pace(source, place)) * (length or 1e9) > _LONG:
            self.remarks.append(
                f"{where} is full in the rates, as it is from the second epoch on. "
                "The first epoch fills it, at roughly "
                f"{samples.examples_each(source, sample) / each:,.0f} examples/s."
            )
        if length and not is_file and length * sample.bytes_each > hardware.usable_memory():
            size = length * sample.bytes_each / 1e9
            self.remarks.append(f"{where} needs about {size:,.0f} GB, more than this machine has.")
        held = self._in_file(sample.dataset) if is_file else sample.dataset
        return Stage.holding(held if sample.is_whole else stretched(held, length), like=cache)

    def _in_file(self, dataset: Dataset) -> Dataset:
        file = scratch_folder(self.scratch) / f"cache-{next(_cache_numbers)}"
        cached = unguarded_cache(dataset, str(file))
        for _ in iterators.untuned(cached):
            pass
        return cached

    def _quick_to_fill(self, shuffle: Stage, place: int) -> Stage:
        """Once it is full, any buffer takes one element for each that it gives."""
        (source,), held = shuffle.inputs, pipelines.held_by(shuffle)
        size = max(2, round(_SHUFFLE_SECONDS / self._pace(source, place, held)))
        return shuffle if size >= held else shuffle.but(buffer_size=size)

    def _pace(self, source: Stage, place: int, most: int = _UNKNOWN_LENGTH) -> float:
        """Seconds an element. Every round gets the same, and so builds the same pipeline."""
        return cached(
            [self.script, "pace", place], lambda: samples.filling_pace(source.dataset, most)
        )


def stretched(sample: Dataset, length: int | None) -> Dataset:
    return sample.repeat().take(length or _UNKNOWN_LENGTH)
