"""Keeps a shortened pass over a pipeline from distorting the later ones, or from taking long.

A cache that a whole pass would have filled is stood in for by its first elements, repeated. A
shuffle buffer that would take long to fill is made small, and the time to fill it is projected.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import tensorflow as tf

from tfdyno.probe.ledger import FILLING, INPUT, LEDGER, Account
from tfdyno.probe.tfdata import lengths, recording, samples
from tfdyno.probe.tfdata.stages import Dataset, Stage
from tfdyno.training import devices

_SAMPLE_SECONDS, _LONGEST_FILL = 0.3, 5
_IN_MEMORY = ("from_tensor_slices", "range", "list_files")
_full: set[Stage] = set()  # the caches that would be by now


@dataclass(frozen=True)
class Pipeline:
    last: Stage

    def remaining(self, taken: int) -> int | None:
        length = lengths.of(self.last)
        return length - taken if length and length >= taken else None

    def first_wait(self, usual: Account) -> Account:
        """The account for a pass's first wait, in which the largest shuffle buffer fills."""
        shuffles = [s for s in self.last.upstream() if s.name == "shuffle" and s.is_users_call]
        if not (shuffles and usual.kind == INPUT and (site := max(shuffles, key=held_by).site)):
            return usual
        return Account(INPUT, site.file, site.line, FILLING)

    def for_a_pass(self) -> tuple[Dataset, float]:
        """The data set to read now, and the seconds of filling that this spares."""
        done: dict[Stage, Stage] = {}
        filling = 0.0
        with LEDGER.paused(), tf.device(devices.HOST):
            _full.update(filter(recording.is_on_disk, self._caches()))
            for stage in self.last.upstream():
                done[stage] = stage.on([done[source] for source in stage.inputs])
                if stage in _full:
                    done[stage], filling = _stand_in(stage), 0
                elif stage.name == "shuffle" and stage.inputs and done[stage] is stage:
                    done[stage], seconds = _quick_to_fill(stage)
                    filling += seconds
            return done[self.last].dataset, filling

    def end_pass(self, was_cut: bool) -> bool:
        """Notes which caches a whole pass would have filled. Says whether there are new ones."""
        unfilled = (
            s for s in self._caches() if was_cut or recording.writes_files(s.name, s.arguments)
        )
        new = set(unfilled) - _full
        _full.update(new)
        return bool(new)

    def _caches(self) -> list[Stage]:
        return [s for s in self.last.upstream() if s.name in ("cache", "snapshot") and s.inputs]


def held_by(shuffle: Stage) -> int:
    """The most elements in its buffer. A negative size stands for all."""
    return int(shuffle.arguments["buffer_size"]) % 2**31


@cache
def _stand_in(stage: Stage) -> Stage:
    (source,) = stage.inputs
    if (length := lengths.of(source)) is None:
        return stage
    first = samples.take(_without_shuffles(source).dataset, _SAMPLE_SECONDS, 2, length)
    return Stage.holding(first.dataset.repeat().take(length), like=stage)


def _without_shuffles(last: Stage) -> Stage:
    return last.rewritten(lambda s: s.inputs[0] if s.name == "shuffle" and s.inputs else s)


@cache
def _quick_to_fill(shuffle: Stage) -> tuple[Stage, float]:
    (source,), held = shuffle.inputs, held_by(shuffle)
    if source.name in _IN_MEMORY:
        return shuffle, 0
    each = samples.filling_pace(_without_shuffles(source).dataset, held)
    length = lengths.of(source) if held * each > _LONGEST_FILL else None
    held = min(held, length or held)
    if (seconds := held * each) <= _LONGEST_FILL or held >= 2**31 - 2:
        return shuffle, 0
    LEDGER.remark(f"The {seconds:,.0f} s that {shuffle.label} takes to fill are projected.")
    is_all = length and held > 0.75 * length  # the pass then comes from the buffer, at no cost
    return _stand_in(shuffle) if is_all else shuffle.but(buffer_size=2), seconds
