"""One summary for each measurement."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import median

from tfdyno.analysis import steadiness
from tfdyno.analysis.statistics import Estimate, geometric_mean, paired_ratio, welch_ratio
from tfdyno.measure.format import OK, Case, Measurement, Run


@dataclass
class Result:
    """Only a measurement that is `ok` has figures."""

    measurement: Measurement
    by_round: list[float] = field(default_factory=list)  # each replicate's median steady time
    seconds: Estimate | None = None
    throughput: Estimate | None = None
    unit: str = ""
    ran_on: str = ""
    of_limit: float | None = None
    noise: float = 0  # the sentinel's spread, if the machine was not steady

    @property
    def case(self) -> Case:
        return self.measurement.case

    def typical(self, name: str) -> float | None:
        """The median over the replicates of a phase's or a value's last entry."""
        replicates = self.measurement.replicates if self.seconds else []
        series = [(replicate.timings | replicate.values).get(name) for replicate in replicates]
        last_values = [values[-1] for values in series if values]
        return median(last_values) if last_values else None

    @property
    def rates(self) -> list[float]:
        return [self.measurement.replicates[0].work / seconds for seconds in self.by_round]

    @property
    def _rounds(self) -> tuple[object, ...]:
        runs = [replicate.run for replicate in self.measurement.replicates]
        return self.measurement.target, self.case.study, self.case.device, runs

    def speed_against(self, other: "Result") -> Estimate:
        """Paired where the two took turns in the same rounds."""
        ratio_of = paired_ratio if self._rounds == other._rounds else welch_ratio
        ratio = ratio_of(self.rates, other.rates)
        return replace(ratio, noise=max(self.noise, other.noise))


def summarise(run: Run) -> list[Result]:
    results = [_summarise(measurement) for measurement in run.measurements]
    rates = {(r.measurement.target, r.case.key): r.throughput for r in results}
    spreads = steadiness.spreads(run.measurements)
    for result in results:
        ceiling = rates.get((result.measurement.target, result.case.ceiling))
        if ceiling and result.throughput:
            result.of_limit = result.throughput.value / ceiling.value
        spread = spreads.get((result.measurement.target, result.measurement.run), 0)
        result.noise = spread if spread > steadiness.STEADY else 0
    return results


def by_target(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.measurement.target, []).append(result)
    return groups


def _summarise(measurement: Measurement) -> Result:
    if measurement.status != OK:
        return Result(measurement)
    replicates = measurement.replicates
    by_round = [median(replicate.timings["steady"]) for replicate in replicates]
    seconds = geometric_mean(by_round)
    return Result(
        measurement,
        by_round,
        seconds,
        throughput=seconds.divided_into(replicates[0].work),
        unit=replicates[0].unit,
        ran_on=replicates[0].ran_on,
    )
