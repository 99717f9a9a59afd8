"""One summary for each measurement."""

from dataclasses import dataclass, field
from statistics import median

from tfdyno.analysis.statistics import Estimate, geometric_mean, paired_ratio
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

    @property
    def case(self) -> Case:
        return self.measurement.case

    def typical(self, name: str) -> float | None:
        """The median over the replicates of a phase's or a value's last entry."""
        replicates = self.measurement.replicates if self.seconds else []
        series = [(replicate.timings | replicate.values).get(name) for replicate in replicates]
        last_values = [values[-1] for values in series if values]
        return median(last_values) if last_values else None

    def speed_against(self, other: "Result") -> Estimate:
        return paired_ratio(other.by_round, self.by_round)


def summarise(run: Run) -> list[Result]:
    results = [_summarise(measurement) for measurement in run.measurements]
    rates = {(r.measurement.target, r.case.key): r.throughput for r in results}
    for result in results:
        ceiling = rates.get((result.measurement.target, result.case.ceiling))
        if ceiling and result.throughput:
            result.of_limit = result.throughput.value / ceiling.value
    return results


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
