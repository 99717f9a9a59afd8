"""A case is one thing to time. A replicate is what one fresh worker saw of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import geometric_mean
from typing import Generic, NamedTuple, TypeVar, cast

from tfdyno.util.files import JsonObject, renamed
from tfdyno.util.redaction import redacted

OK, SKIPPED, FAILED = "ok", "skipped", "failed"
PENDING = "pending"  # only in the store, until the case has all its replicates
# A note of this kind says that a case was not timed in the usual way. Its name goes beside the row.
LABEL = "label"
MEMORY = "memory"  # the cause of a failure that might not happen with more free memory
REQUEST = "request"  # the cause of one for which the user must ask for something else
FOLLOWS = "follows"  # the cause of one that only points to another case's
KEY_FIELDS = ("study", "workload", "variant", "device", "size", "params")
Options = TypeVar("Options", bound=Mapping[str, object])


@dataclass(frozen=True)
class Case(Generic[Options]):
    study: str
    workload: str
    variant: str
    device: str
    size: str
    params: str = ""
    # What the runner needs beyond the key, such as the seed. A change means a new measurement.
    settings: Options = field(default_factory=lambda: cast(Options, {}), hash=False)
    ceiling: str = ""  # the key of the case that measures this one's hardware limit
    reference: str = ""  # the key of the plainer case that this one is held against
    version: int = 1  # raise it when the timed work changes; two versions are never compared
    # It explains other cases. It may well not apply, and is never compared between runs.
    tentative: bool = False

    @property
    def key(self) -> str:
        parts = (self.study, self.workload, self.variant, self.device, self.size, self.params)
        return "/".join(filter(None, parts))

    @property
    def backend(self) -> str:
        """Empty for the study's usual library. Each other one is measured by a job of its own."""
        return str(self.settings.get("backend", ""))

    def as_variant(self, variant: str) -> "Case[Options]":
        """The same work, done in another way and with no `params`."""
        return replace(self, variant=variant, params="")


def with_references(cases: Sequence[Case], reference_of: Callable[[Case], Case]) -> list[Case]:
    """A case gets its reference only if that is another of these cases."""
    keys = {case.key for case in cases}
    return [
        replace(case, reference=key) if key in keys and key != case.key else case
        for case in cases
        for key in [reference_of(case).key]
    ]


@dataclass(frozen=True)
class Note:
    """What a worker found out besides figures. Its study gives most kinds their meaning."""

    kind: str
    text: str = ""
    name: str = ""
    file: str = ""
    line: int = 0
    code: str = ""


class Failure(NamedTuple):
    """Why a case has no replicate."""

    status: str  # FAILED or SKIPPED
    reason: str
    cause: str = ""  # the kind of that reason, where code must tell kinds apart


# The values of every replicate that say what the machine was like. docs/formats.md has them.
CONTENTION, CALIBRATION, PARALLEL_COPY = "contention", "calibration", "parallel_copy"


@dataclass
class Replicate:
    """What one fresh process saw of one case."""

    timings: dict[str, list[float]]  # seconds, by phase; the result is computed from `steady`
    work: float  # done in one steady timing
    unit: str  # of work a second
    ran_on: str
    values: dict[str, list[float]] = field(default_factory=dict)  # such as loss and accuracy
    run: str = ""
    round: int = 0  # of that run, from 1
    notes: list[Note] = field(default_factory=list)

    def to_json(self) -> JsonObject:
        return renamed(asdict(self), "round", "generation")

    @classmethod
    def from_json(cls, stored: JsonObject) -> "Replicate":
        replicate = cls(**renamed(stored, "generation", "round"))
        replicate.notes = [Note(**note) for note in stored.get("notes", ())]
        return replicate

    @property
    def seconds(self) -> float:
        """Its typical steady time."""
        steady = self.timings["steady"]
        # Unlike a median, this does not jump between two speeds of the machine, so a spell of
        # slowness moves all of a group alike.
        outer = (len(steady) + 2) // 5
        return geometric_mean(sorted(steady)[outer : len(steady) - outer])


def redacted_note(note: Note) -> Note:
    return replace(note, text=redacted(note.text), code=redacted(note.code))
