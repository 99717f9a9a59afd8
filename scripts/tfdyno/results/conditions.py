"""Which rounds of a measurement met the machine in its usual state, with nothing else on it.

Only those can be held against another run. docs/performance.md has the runs behind the limits.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple

from tfdyno.measure import contention
from tfdyno.measure.cases import CALIBRATION, CONTENTION, OK, PARALLEL_COPY
from tfdyno.results import steadiness
from tfdyno.results.runs import Measurement

WIDEST = 1.25  # times the calibration's usual time; a machine beyond that is in another state
_FEWEST_ROUNDS = 2
DISTURBED = "too disturbed to judge"
OTHER_PROGRAMS = "other programs used its cores"
_SLOW_MACHINE = "the machine was slow at the time"
_FAST_MACHINE = "the machine's memory was unusually fast at the time"


class _Round(NamedTuple):
    seconds: float  # of its fastest slice, since a disturbance only ever adds time
    contention: float
    calibration: float  # 0 if it is unknown, as for the next
    parallel_copy: float


@dataclass(frozen=True)
class Undisturbed:
    """A measurement's usual rounds, or else the nearest to that which it has."""

    times: dict[int, float] = field(default_factory=dict)  # by round
    calibration: float = 0  # its time in them
    too_slow: str = ""  # why, if it has too few such rounds
    too_fast: str = ""
    spread: float = 0  # of the calibration during its study, up to WIDEST
    unsteadiness: float = 0  # the spread of its fastest times during the whole run
    background: float = 0  # cores that other programs used throughout the run
    tolerance: float = contention.tolerance(0)

    @property
    def seconds(self) -> float:
        return geometric_mean(self.times.values())


def of_each(measurements: Sequence[Measurement]) -> Iterator[Undisturbed]:
    """Holds each against the others of its target and run."""
    rounds = [_rounds(measurement) for measurement in measurements]
    of_run: dict[tuple[str, str], list[_Round]] = {}
    of_study: dict[tuple[str, str, str], set[float]] = {}
    for m, own in zip(measurements, rounds, strict=True):
        of_run.setdefault((m.target, m.run), []).extend(own)
        of_study.setdefault((m.target, m.run, m.case.study), set()).update(m.calibration)
    usual = {place: _usual(own) for place, own in of_run.items()}
    spreads = {place: min(WIDEST - 1, steadiness.spread(own)) for place, own in of_study.items()}
    for m, own in zip(measurements, rounds, strict=True):
        hardware = m.fingerprint.get("hardware")
        tolerance = contention.tolerance(hardware["usable_cores"] if hardware else 0)
        spread = spreads[m.target, m.run, m.case.study]
        yield _chosen(own, *usual[m.target, m.run], tolerance, spread) if own else Undisturbed()


def _rounds(measurement: Measurement) -> list[_Round]:
    if measurement.status != OK:
        return []
    replicates, medians = measurement.replicates, measurement.calibration
    times = [min(r.timings["steady"]) for r in replicates]
    return [
        _Round(
            seconds,
            min(replicate.values.get(CONTENTION) or [0]),
            min(replicate.values.get(CALIBRATION) or [median]),
            _at(0.25, replicate.values.get(PARALLEL_COPY, ())),
        )
        for replicate, seconds, median in zip(
            replicates,
            times if measurement.sliced else measurement.by_round,
            medians if len(medians) == len(replicates) else [0] * len(replicates),
            strict=True,
        )
    ]


def _at(share: float, values: Iterable[float]) -> float:
    """The value that this share of them is below, or 0."""
    ordered = sorted(values) or [0]
    return ordered[math.floor(share * len(ordered))]


def _usual(rounds: Sequence[_Round]) -> tuple[_Round, float]:
    """A good moment of a run, and the spread of its calibration."""
    calibrations = {r.calibration for r in rounds} - {0}
    calibration = _at(0.1, calibrations)
    copies = (r.parallel_copy for r in rounds if r.calibration <= WIDEST * calibration)
    usual = _Round(0, _at(0.1, (r.contention for r in rounds)), calibration, _at(0.6, copies))
    return usual, steadiness.spread(calibrations)


def _chosen(
    rounds: Sequence[_Round], usual: _Round, unsteadiness: float, tolerance: float, spread: float
) -> Undisturbed:
    def trouble(one: _Round) -> str:
        if one.contention > usual.contention + tolerance:
            return OTHER_PROGRAMS
        if one.calibration > usual.calibration * WIDEST:
            return _SLOW_MACHINE
        return _FAST_MACHINE if 0 < one.parallel_copy < usual.parallel_copy / WIDEST else ""

    troubles = list(map(trouble, rounds))
    calm = [one for one, found in zip(rounds, troubles, strict=True) if not found]
    reason, by_time = "", sorted(one.seconds for one in rounds)
    if len(calm) >= min(_FEWEST_ROUNDS, len(rounds)):
        kept = [one.seconds for one in calm]
    elif _FAST_MACHINE in troubles and len(calm) + troubles.count(_FAST_MACHINE) >= _FEWEST_ROUNDS:
        reason = _FAST_MACHINE
        kept = [r.seconds for r, t in zip(rounds, troubles, strict=True) if t in ("", reason)]
    else:
        reason = max(filter(None, troubles), key=troubles.count)
        kept = by_time[: max(_FEWEST_ROUNDS, len(rounds) // 2)]
    return Undisturbed(
        {  # a round is left out only if its trouble explains why it is not among these
            at: one.seconds
            for at, (one, found) in enumerate(zip(rounds, troubles, strict=True))
            if (one.seconds >= min(kept) if found == _FAST_MACHINE else one.seconds <= max(kept))
        },
        _at(0.5, (one.calibration for one in calm or rounds)),
        too_slow=reason * (reason != _FAST_MACHINE),
        too_fast=reason * (reason == _FAST_MACHINE),
        spread=spread,
        unsteadiness=unsteadiness,
        background=usual.contention,
        tolerance=tolerance,
    )
