"""Which fixes are timed. The first round decides, so that every round times the same."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from tfdyno.explain.bench import Bench
from tfdyno.explain.cases import INPUT_FIXES, NO_GAIN, NO_TIME, NOT_APPLICABLE
from tfdyno.explain.fix import Fix
from tfdyno.explain.input import batching, caching, costs
from tfdyno.explain.input import fixes as for_input
from tfdyno.explain.observations import Nature
from tfdyno.explain.slices import Timed
from tfdyno.explain.step import fixes as for_step
from tfdyno.explain.step.trainer import Mode
from tfdyno.measure.cache import cached
from tfdyno.training import own_code
from tfdyno.util.errors import Skipped

# Both in the order in which they can be applied one upon another.
FOR_INPUT: dict[str, Callable[[for_input.Profile], Fix]] = {
    "parallel": for_input.parallel,
    "threads": for_input.threads,
    "reads": for_input.reads,
    "batching": batching.batching,
    "cache": caching.cache,
    "prefetch": for_input.prefetch,
}
_FOR_STEP: dict[str, Callable[[for_step.Step], Fix]] = {
    "graph": for_step.graph,
    "xla": for_step.xla,
    "without_xla": for_step.without_xla,
    "steps_per_execution": for_step.steps_per_execution,
    "mixed_precision": for_step.mixed_precision,
}
_GLANCE = 0.1  # seconds
_PROMISING, _CERTAIN = 1.08, 2
# One side's time, as a share of the other's. A step's fixes take longer to try.
_NEGLIGIBLE = {"input": 0.08, "step": 0.25}


@dataclass(frozen=True)
class Tryout:
    """What a short trial of a fix showed: its gain, or why it is timed no further."""

    gain: float = 0
    obstacle: str = ""
    cause: str = ""


@dataclass
class Chooser:
    """Makes each fix for a script, and tries it briefly to see whether it is worth timing."""

    bench: Bench
    device: str
    deadline: float = math.inf  # after which no further fix is tried
    _fixes: dict[str, Fix] = field(default_factory=dict)

    @cached_property
    def costs(self) -> list[costs.Cost]:
        assert self.bench.last
        return costs.of_stages(self.bench.last, self.bench.key)

    def promising(self, name: str) -> Fix:
        """Raises `Skipped` if it does not apply, or gained nothing in a short trial."""
        if (tryout := self._tryout(name)).obstacle:
            raise Skipped(tryout.obstacle, tryout.cause)
        return self._fix(name)

    def combined(self) -> tuple[list[str], Fix]:
        parts = self._going_together(lambda fix, gain: True)
        if len(parts) < 2:
            raise Skipped("fewer than two fixes that go together showed promise")
        return list(parts), self._joined(list(parts.values()))

    def best(self, is_allowed: Callable[[Fix, float], bool]) -> Fix | None:
        """Those together that are allowed, given what each added in a short trial."""
        parts = self._going_together(is_allowed)
        return self._joined(list(parts.values())) if parts else None

    def _going_together(self, is_allowed: Callable[[Fix, float], bool]) -> dict[str, Fix]:
        """The best, and each further one that goes with those before it."""
        gains = {n: self._tryout(n).gain for n in (*FOR_INPUT, *_FOR_STEP) if self._applies(n)}
        chosen: list[str] = []
        for name in sorted(filter(gains.get, gains), key=lambda name: -gains[name]):
            fix, includes_graph = self._fix(name), name in _FOR_STEP and name != "graph"
            added = gains[name] / ((includes_graph and gains["graph"]) or 1)
            if is_allowed(fix, added) and not any(fix.conflicts_with(self._fix(n)) for n in chosen):
                chosen.append(name)
        parts = {name: self._fix(name) for name in gains if name in chosen}
        if len(parts.keys() & _FOR_STEP) > 1:
            parts.pop("graph", None)  # the others include it
        return parts

    def _applies(self, name: str) -> bool:
        if name == "mixed_precision" and self.device == "cpu":
            return False
        return self.bench.may_change_input if name in INPUT_FIXES else self.bench.has_model

    def _joined(self, parts: list[Fix]) -> Fix:
        pieces, mode = [part for part in parts if part.edits], Mode()
        for part in parts:
            mode |= part.mode
        if mode.changes:
            pieces.append(for_step.fix_of(self._step, mode))
            for_step.require_same_loss(self._step, self.bench.trainer(mode), mode)
        splices = [splice for piece in pieces for splice in piece.splices]
        return Fix(
            " ".join(piece.text for piece in pieces),
            splices if all(piece.splices for piece in pieces) else (),
            [edit for piece in pieces for edit in piece.edits],
            mode,
            [caveat for part in parts for caveat in part.caveats],
            frozenset().union(*(part.claims for part in parts)),
        )

    def _fix(self, name: str) -> Fix:
        if name not in self._fixes:
            is_input = name in FOR_INPUT
            made = FOR_INPUT[name](self._profile) if is_input else _FOR_STEP[name](self._step)
            self._fixes[name] = made
        return self._fixes[name]

    def _tryout(self, name: str) -> Tryout:
        def try_out() -> dict[str, object]:
            try:
                return vars(self._tried(name))
            except Skipped as skipped:
                return vars(Tryout(obstacle=str(skipped), cause=skipped.cause))
            except Exception as error:  # the script as it is has worked, so the fix is at fault
                return vars(Tryout(obstacle=f"it does not work here: {own_code.described(error)}"))

        return Tryout(**cached([self.bench.key, "tryout", name], try_out))  # type: ignore[arg-type]

    def _tried(self, name: str) -> Tryout:
        if not self._applies(name):
            raise Skipped("the script has no such part for it to change", NOT_APPLICABLE)
        if time.monotonic() > self.deadline:
            raise Skipped(NO_TIME)
        bench, (supply, step) = self.bench, self._paces
        side, ours, other = ("input", supply, step) if name in FOR_INPUT else ("step", step, supply)
        if ours < _NEGLIGIBLE[side] * other:
            raise Skipped(f"the {side} takes too little of the time")
        fix, plain, than = self._fix(name), bench.whole(), ""
        if name in _FOR_STEP:
            for_step.require_same_loss(self._step, bench.trainer(fix.mode), fix.mode)
            if name != "graph" and self._step.trainer.is_eager:
                plain, than = bench.whole(self._fix("graph")), " against graph mode alone"
        gain = _gain(plain, bench.whole(fix))
        if gain < _PROMISING:
            raise Skipped(f"a short trial gave {gain:.2f}×{than}", NO_GAIN)
        return Tryout(gain * (self._tryout("graph").gain if than else 1))

    @cached_property
    def _paces(self) -> tuple[float, float]:
        """The seconds that an element takes the input, and the step. 0 for a missing half."""
        bench = self.bench

        def glance() -> tuple[float, float]:
            supply = bench.input().time_slice(_GLANCE).each if bench.last else 0
            return supply, bench.step().time_slice(_GLANCE).each if bench.has_model else 0

        supply, step = cached([bench.key, "paces"], glance)
        return supply, step

    @cached_property
    def _profile(self) -> for_input.Profile:
        last = self.bench.last
        assert last

        def survey() -> tuple[list[float], list[bool]]:
            total, places = sum(c.seconds for c in self.costs) or 1, range(len(last.upstream()))
            by_place = [[cost for cost in self.costs if cost.place == at] for at in places]
            shares = [sum(cost.seconds for cost in own) / total for own in by_place]
            return shares, [any(cost.nature == Nature.WAITS for cost in own) for own in by_place]

        shares, waits = cached([self.bench.key, "profile"], survey)
        return for_input.Profile(last, shares, waits, self.bench.key, self.bench.script.file)

    @cached_property
    def _step(self) -> for_step.Step:
        bench = self.bench
        step = for_step.Step(
            bench.script, bench.trainer(), self.device, self._paces[1], bench.shapes
        )
        if not step.trainer.is_eager:
            return step

        def as_graph() -> float:
            return bench.step(for_step.graph(step).mode).time_slice(_GLANCE).each

        return replace(step, seconds=cached([bench.key, "graph"], as_graph))


def _gain(plain: Timed, changed: Timed) -> float:
    """The median of up to three pairs. It picks what is timed, and enters no interval."""
    gains: list[float] = []
    for _ in range(3):
        gains.append(plain.time_slice(_GLANCE).each / changed.time_slice(_GLANCE).each)
        are_agreed = len(gains) == 2 and (gains[0] < _PROMISING) == (gains[1] < _PROMISING)
        if are_agreed or gains[0] > _CERTAIN:
            break
    return median(gains)
