"""Computes a `Result` from each measurement of a run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean, median

from tfdyno.measure.cases import LABEL, OK, Case, Note
from tfdyno.results import conditions, steadiness
from tfdyno.results.conditions import Undisturbed
from tfdyno.results.runs import Measurement, Run
from tfdyno.results.statistics import Contrast, Estimate, geometric_mean

_COMBINE: dict[str, Callable[[list[float]], float]] = {
    "median": median,
    "mean": fmean,
    "min": min,
    "max": max,
}


@dataclass
class Result:
    """The statistics of one measurement. Only one that is `ok` has figures."""

    measurement: Measurement
    by_round: list[float] = field(default_factory=list)  # each replicate's typical steady time
    seconds: Estimate | None = None
    throughput: Estimate | None = None
    unit: str = ""
    ran_on: str = ""
    of_limit: float | None = None
    noise: float = 0  # the calibration's spread, if the machine was not steady
    metrics: dict[str, float | None] = field(default_factory=dict)
    reference: "Result | None" = None  # if that has figures too
    undisturbed: Undisturbed = field(default_factory=Undisturbed)

    @property
    def case(self) -> Case:
        return self.measurement.case

    @property
    def time(self) -> float:
        """`seconds` without its interval."""
        assert self.seconds
        return self.seconds.value

    @property
    def work(self) -> float:
        return self.measurement.replicates[0].work

    @property
    def labels(self) -> list[Note]:
        """The notes that say how it was not timed in the usual way."""
        replicates = self.measurement.replicates if self.seconds else []
        return list(dict.fromkeys(n for r in replicates for n in r.notes if n.kind == LABEL))

    def labelled(self, name: str) -> str:
        return name + "".join(f" ({label.name})" for label in self.labels)

    def typical(self, name: str, combine: str = "median") -> float | None:
        """A phase's or a value's last entry, combined over the replicates."""
        replicates = self.measurement.replicates if self.seconds else []
        series = (r.values.get(name) or r.timings.get(name) for r in replicates)
        last_values = [values[-1] for values in series if values]
        return _COMBINE[combine](last_values) if last_values else None

    @property
    def is_sliced(self) -> bool:
        return self.measurement.sliced

    @property
    def speedup(self) -> Estimate | None:
        return self.speed_against(self.reference) if self.reference else None

    def _rates(self, phase: str) -> dict[tuple[object, ...], float]:
        """Its rate in each round, under a key that all cases of that round share."""
        job = self.measurement.target, self.case.study, self.case.device, self.case.backend
        replicates = zip(self.measurement.replicates, self.by_round, strict=True)
        return {
            (*job, r.run, r.round): self.work
            / (typical if phase == "steady" else r.timings[phase][-1])
            for r, typical in replicates
        }

    def speed_against(self, other: "Result", phase: str = "steady") -> Estimate:
        """How many times as fast as `other` it is. Paired, if they shared most of their rounds."""
        ours, theirs = self._rates(phase), other._rates(phase)
        common = [key for key in ours if key in theirs]
        if len(common) > min(len(ours), len(theirs)) / 2:
            ratio = Contrast.paired([ours[k] for k in common], [theirs[k] for k in common])
        else:
            calibrations = self.measurement.calibration, other.measurement.calibration
            drift = steadiness.drift(*calibrations) * self.is_sliced
            ratio = Contrast.of(list(ours.values()), list(theirs.values()), drift)
        # Without slices, even a paired ratio is of different moments.
        return replace(ratio.estimate(), noise=max(self.noise, other.noise) * (not self.is_sliced))


Pair = tuple[Result, Result]  # the base and the new result of one case


def summarise(run: Run) -> list[Result]:
    results = [summarise_one(measurement) for measurement in run.measurements]
    measured = {(r.measurement.target, r.case.key): r for r in results if r.seconds}
    spreads = steadiness.spreads(run.measurements)
    for result, undisturbed in zip(results, conditions.of_each(run.measurements), strict=True):
        result.undisturbed = undisturbed
        spread = spreads.get((result.measurement.target, result.measurement.run), 0)
        result.noise = spread if spread > steadiness.STEADY else 0
    # A ceiling is the best rate that anything reached: its own case, or one that it is to bound.
    best = {place: result.work / result.time for place, result in measured.items()}
    for (target, key), result in measured.items():
        if (ceiling := (target, result.case.ceiling)) in best:
            best[ceiling] = max(best[ceiling], best[target, key])
    for (target, _), result in measured.items():
        case = result.case
        result.reference = measured.get((target, case.reference))
        if (target, case.ceiling) in measured:
            result.of_limit = result.work / result.time / best[target, case.ceiling]
        for metric in run.declaration_of(case.study).metrics:
            result.metrics[metric.name] = result.typical(
                metric.source or metric.name, metric.combine
            )
    return results


def by_target(results: Iterable[Result]) -> dict[str, list[Result]]:
    return _grouped(results, lambda result: result.measurement.target)


def by_study(results: Iterable[Result]) -> dict[str, list[Result]]:
    return _grouped(results, lambda result: result.case.study)


def _grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def summarise_one(measurement: Measurement) -> Result:
    if measurement.status != OK:
        return Result(measurement)
    replicates, by_round = measurement.replicates, measurement.by_round
    seconds = geometric_mean(by_round)
    return Result(
        measurement,
        by_round,
        seconds,
        throughput=seconds.divided_into(replicates[0].work),
        unit=replicates[0].unit,
        ran_on=replicates[0].ran_on,
    )
