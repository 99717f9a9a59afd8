"""Cases, measurements and runs, and how they are stored. docs/formats.md describes the JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

FORMAT_VERSION = 1
OK, SKIPPED, FAILED = "ok", "skipped", "failed"
PENDING = "pending"  # only in the store, until the case has all its replicates


@dataclass(frozen=True)
class Case:
    study: str
    workload: str
    variant: str
    device: str
    size: str
    params: str = ""
    # What the runner needs beyond the key, such as the seed. A change means a new measurement.
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    ceiling: str = ""  # the key of the case that measures this one's hardware limit

    @property
    def key(self) -> str:
        parts = (self.study, self.workload, self.variant, self.device, self.size, self.params)
        return "/".join(filter(None, parts))


@dataclass
class Replicate:
    """What one fresh process saw of one case."""

    timings: dict[str, list[float]]  # seconds, by phase; the result is computed from `steady`
    work: float  # done in one steady timing
    unit: str  # of work a second
    ran_on: str
    values: dict[str, list[float]] = field(default_factory=dict)  # such as loss and accuracy
    run: str = ""


@dataclass
class Measurement:
    case: Case
    target: str
    node: str
    run: str
    fingerprint: dict[str, Any]
    status: str = PENDING
    reason: str = ""
    replicates: list[Replicate] = field(default_factory=list)
    sentinel: list[float] = field(default_factory=list)  # seconds, before and after each round
    shared: bool = False  # a cluster let other jobs use the node

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Measurement":
        replicates = [Replicate(**replicate) for replicate in stored["replicates"]]
        return cls(**{**stored, "case": Case(**stored["case"]), "replicates": replicates})


@dataclass
class Check:
    """Something that was verified but not timed."""

    name: str
    status: str
    reason: str = ""


@dataclass
class Run:
    """Everything that the CSV files and the report are made from."""

    name: str
    machine: str
    config: dict[str, Any]
    measurements: list[Measurement]
    checks: list[Check] = field(default_factory=list)
    follows: str = ""  # the run before it in its work directory

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Run":
        return cls(
            stored["name"],
            stored["machine"],
            stored["config"],
            [Measurement.from_json(measurement) for measurement in stored["measurements"]],
            [Check(**check) for check in stored["checks"]],
            stored.get("follows", ""),
        )
