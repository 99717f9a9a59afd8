"""Results as pandas tables. docs/results.md describes the columns."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import pandas as pd

from tfdyno.measure.cases import KEY_FIELDS
from tfdyno.results.runs import Measurement, Run
from tfdyno.results.statistics import Estimate
from tfdyno.results.summaries import Result

_IDENTITY = ("machine", "target", "node", "run", "case", *KEY_FIELDS)
# Users' programs count on these and their order, whatever was measured, so new columns go at the
# end. After them come the studies' other metrics.
_COLUMNS = (
    *_IDENTITY,
    *("status", "reason", "ran_on", "replicates", "seconds", "seconds_low", "seconds_high"),
    *("throughput", "unit", "of_limit", "accuracy", "loss", "startup_seconds", "first_seconds"),
    *("tracing_seconds", "fit_seconds", "peak_memory_bytes", "peak_gpu_memory_bytes"),
    *("gpu_utilisation", "gpu_joules", "gpu_throttled", "traces", "output_share"),
    *("compile_seconds", "payoff_steps", "seconds_to_accuracy", "shared", "noise"),
    *("throughput_low", "throughput_high", "cores", "processor", "gpu"),
    *("library", "library_version", "relative_to", "speedup", "speedup_low", "speedup_high"),
)
_TEXTS = ("status", "reason", "ran_on", "unit", "processor", "gpu", "library", "library_version")
# Any other column is a float.
_TYPES = dict.fromkeys((*_IDENTITY, *_TEXTS, "relative_to"), "str") | {
    "replicates": "int64",
    "cores": "Int64",
    "shared": "bool",
}

Row = dict[str, str | float | None]
_Function = TypeVar("_Function")


def python_strings() -> Callable[[_Function], _Function]:
    """For functions that make tables. Arrow's strings cannot hold a name that is not UTF-8."""
    return pd.option_context("mode.string_storage", "python")


def columns_with(others: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*_COLUMNS, *others]))


@python_strings()
def of_results(rows: Iterable[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    table = table.reindex(columns=columns_with(table.columns))
    return table.astype({column: _TYPES.get(column, "float64") for column in table.columns})


def rows_of(run: Run, results: Sequence[Result]) -> list[Row]:
    return [{**result.metrics, **_row(run, result)} for result in results]


@python_strings()
def of_samples(run: Run) -> pd.DataFrame:
    rows = [
        (*identity.values(), number, phase, sample, float(seconds))
        for measurement in run.measurements
        for number, replicate in enumerate(measurement.replicates, start=1)
        for identity in [_identity(run, measurement) | {"run": replicate.run}]
        for phase, timings in replicate.timings.items()
        for sample, seconds in enumerate(timings, start=1)
    ]
    return pd.DataFrame(rows, columns=[*_IDENTITY, "replicate", "phase", "sample", "seconds"])


def _identity(run: Run, measurement: Measurement) -> Row:
    case = measurement.case
    place = (run.machine, measurement.target, measurement.node, measurement.run, case.key)
    return dict(zip(_IDENTITY, (*place, *(getattr(case, f) for f in KEY_FIELDS)), strict=True))


def _row(run: Run, result: Result) -> Row:
    measurement = result.measurement
    hardware = measurement.fingerprint.get("hardware")
    installed = measurement.fingerprint.get("libraries", {})
    main = run.declaration_of(result.case.study).main_libraries
    library = next((name for name in main if name in installed), "")
    return _identity(run, measurement) | {
        "status": measurement.status,
        "reason": measurement.reason or " ".join(f"{n.name}: {n.text}" for n in result.labels),
        "ran_on": result.ran_on,
        "replicates": len(measurement.replicates),
        **_with_interval("seconds", result.seconds),
        **_with_interval("throughput", result.throughput),
        "unit": result.unit,
        "of_limit": result.of_limit,
        "shared": measurement.shared,
        "noise": result.noise or None,
        "cores": hardware["usable_cores"] if hardware else None,
        "processor": hardware["cpu"] if hardware else "",
        "gpu": "".join(hardware["gpu"]["devices"][:1]) if hardware else "",
        "library": library,
        "library_version": installed.get(library, ""),
        "relative_to": result.reference.case.key if result.reference else "",
        **_with_interval("speedup", result.speedup),
    }


def _with_interval(name: str, estimate: Estimate | None) -> Row:
    if not estimate:
        return {}
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
