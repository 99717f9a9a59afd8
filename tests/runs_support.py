"""Made-up runs, for the conclusions that one machine cannot produce on demand."""

import json

from tfdyno.measure.cases import Case, Replicate
from tfdyno.results import migration
from tfdyno.results.runs import Declaration, Measurement, Metric, Run
from tfdyno.util.files import write_json

DRIFT = (1, 1.01, 0.99, 1.005, 0.995)
FINGERPRINT = json.dumps(
    {
        "hardware": {
            "cpu": "Toy 9000",
            "architecture": "x86_64",
            "usable_cores": 4,
            "memory_gib": 16,
            "system": "Linux",
            "gpu": {"state": "present", "reason": "", "devices": ["T4"], "driver": "570.1"},
        },
        "libraries": {"tensorflow": "2.22.0"},
        "code": "abc",
        "data": None,
    }
)
GRAPH, ON_GPU = "training/cnn/graph/cpu/512", "training/cnn/graph/gpu/512"


def row(key, seconds, target="local", calibration=(), **settings):
    """`seconds` is a typical time, the time of each replicate, or a status."""
    case = Case(*key.split("/"), settings={"steps_per_execution": 1} | settings)
    measurement = Measurement(case, target, "node", "", json.loads(FINGERPRINT), "ok")
    measurement.calibration = list(calibration)
    if isinstance(seconds, str):
        measurement.status, measurement.reason = seconds, "no GPU"
        return measurement
    times = seconds if isinstance(seconds, list) else [seconds * drift for drift in DRIFT]
    measurement.replicates = [
        Replicate({"steady": [time]}, 1, "x/s", case.device, round=number)
        for number, time in enumerate(times, start=1)
    ]
    return measurement


def bare_run_of(*rows, day=1, machine="machine", follows=""):
    """Without references and metrics, which take most of the time of making a run."""
    name = f"202601{day:02}T000000Z-0000"
    for measurement in rows:
        measurement.run = measurement.run or name
        for number, replicate in enumerate(measurement.replicates, start=1):
            replicate.run, replicate.round = measurement.run, number
    return Run(name, machine, {"preset": "quick", "replicates": 5}, list(rows), follows=follows)


def run_of(*rows, **options):
    run = bare_run_of(*rows, **options)
    stored = run.to_json() | {"format": 1}
    migration.upgrade(stored)  # gives the rows their references and metrics
    for measurement, upgraded in zip(rows, stored["measurements"], strict=True):
        measurement.case = Case(**upgraded["case"])
    for study, declared in stored["studies"].items():
        metrics = tuple(Metric(**metric) for metric in declared["metrics"])
        run.studies[study] = Declaration(metrics, tuple(declared["main_libraries"]))
    return run


def store(directory, run):
    path = directory / "history" / f"{run.name}.json"
    write_json(path, run.to_json())
    return path
