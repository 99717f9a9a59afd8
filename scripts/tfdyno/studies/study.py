"""What a study declares about itself. A declaration imports nothing heavy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from tfdyno.machine import gpus
from tfdyno.machine.description import Gpu
from tfdyno.measure.cases import FAILED, PENDING, SKIPPED, Case
from tfdyno.measure.precision import Goal
from tfdyno.measure.tasks import Setup
from tfdyno.results.runs import Declaration, Metric
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import digest_files
from tfdyno.util.sources import with_imports

MNIST_PIXELS = 28 * 28
CUDA_LIBRARIES = ("nvidia-cu*", "nvidia-nv*", "nvidia-nccl*", "cuda-*")
TENSORFLOW = ("tensorflow", "tensorflow-cpu")
TENSORFLOW_LIBRARIES = ("numpy", "tensorflow-metal", "keras", *CUDA_LIBRARIES)
TENSORFLOW_ENVIRONMENTS = {
    "cpu": "tensorflow",
    "gpu": "tensorflow-cuda",
    "metal": "tensorflow-metal",
}
TORCH_ENVIRONMENTS = {"cpu": "torch", "gpu": "torch-cuda", "metal": "torch-metal"}
STARTUP_AND_FIRST_CALL = (
    Metric("startup_seconds", "s", "startup"),
    Metric("first_seconds", "s", "first"),
)
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Need:
    """The fewest bytes with which a setting can work, for images of MNIST's size."""

    setting: str  # with its value, for the message
    memory: int = 0
    disk: int = 0


@dataclass(frozen=True)
class Context:
    """What a study's cases depend on besides its own settings."""

    device: str = "cpu"
    seed: int = 0
    cores: int = 1
    digests: Mapping[str, str] = field(default_factory=dict)  # from `Study.digests`
    backend: str = ""  # empty for the study's usual library


@dataclass(frozen=True)
class Backend:
    """Another library for a study's work. It has jobs of its own, in environments of its own."""

    runner: str
    environments: Mapping[str, str]
    main_libraries: tuple[str, ...]
    libraries: tuple[str, ...]


@dataclass(frozen=True)
class Study(Generic[Settings]):
    folder: Path  # whose name is the study's
    settings: type[Settings]  # a dataclass; see util/settings.py
    cases: Callable[[Settings, Context], list[Case]]
    # By device, the module whose `measure(case, data)` is a `Trial`; see measure/timing.py.
    runners: Mapping[str, str]
    environments: Mapping[str, str]  # by device, the name of a file in envs/
    # A new version of any of these means a new measurement. A name may end in `*`.
    main_libraries: tuple[str, ...] = ()  # the CSV shows the first that is installed
    libraries: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # of tfdyno
    metrics: tuple[Metric, ...] = STARTUP_AND_FIRST_CALL
    data: str | None = None  # the folder that it reads, in the work directory
    times_the_disk: bool = False
    scratch_parent: Callable[[Settings], Path | None] = lambda settings: None  # the user's choice
    on_every_gpu: bool = False  # of a machine outside a cluster, rather than on its first
    # What the user must set before it has anything to measure, such as `job.files`.
    lacks: Callable[[Settings], str] = lambda settings: ""
    # Digests of the user's files, by the value that names them. Refuses those that are not there.
    digests: Callable[[Settings], dict[str, str]] = lambda settings: {}
    # Cases share a worker if this is equal for them.
    process_of: Callable[[Case], str] = lambda case: ""
    # Variables that a case's worker must be started with, on top of the study's.
    variables_of: Callable[[Case], Mapping[str, str]] = lambda case: {}
    may_fork: Callable[[Case], bool] = lambda case: False  # see `Setup.forks`
    # Cases are alive together, and take turns, if this is equal for them.
    group_of: Callable[[Case], str] = lambda case: f"{case.workload}/{case.size}"
    phase_of: Callable[[Case], int] = lambda case: 0  # see `Task.phase`
    narrow_enough: float = 0.06  # the half-width of a ratio below which it gets no extra rounds
    usual_seconds: float = 0  # its share of a quick run. A faster machine fills it with rounds
    goal: Callable[[Settings, Goal], Goal] = lambda settings, goal: goal  # with its limits of time
    # A rough time of one replicate with its set-up, to estimate the time left.
    replicate_seconds: Callable[[Case], float] = lambda case: 0.3 + case.settings.get("seconds", 1)
    needs: Callable[[Settings, str], Iterable[Need]] = lambda settings, device: ()
    # Such a case must be tentative, since one replicate cannot be compared.
    is_measured_once: Callable[[Case], bool] = lambda case: False
    # For a study of the user's own program: its Python, if that is not the study's environment;
    # and its workers' setup, from a Python and its variables.
    python: Callable[[Settings], str | None] = lambda settings: None
    setup: Callable[[Settings, str, Mapping[str, str]], Setup] | None = None
    backends: Mapping[str, Backend] = field(default_factory=dict)
    backend: str = ""  # set by `on`

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def job_name(self) -> str:
        """The name of its rule, its script, its store and its log."""
        return f"{self.name}_{self.backend}" if self.backend else self.name

    def on(self, backend: str) -> "Study[Settings]":
        """The part of the study that one of its `backends` does."""
        other = self.backends[backend]
        return replace(
            self,
            backend=backend,
            cases=lambda settings, context: self.cases(settings, replace(context, backend=backend)),
            runners=dict.fromkeys(self.runners, other.runner),
            environments=other.environments,
            main_libraries=other.main_libraries,
            libraries=other.libraries,
        )

    def steady_seconds(self, case: Case) -> float:
        """`replicate_seconds` in a round that takes only the steady timing."""
        return self.replicate_seconds(
            replace(case, settings={**case.settings, "only_steady": True})
        )

    @property
    def declaration(self) -> Declaration:
        others = (name for other in self.backends.values() for name in other.main_libraries)
        return Declaration(self.metrics, (*self.main_libraries, *others))

    @property
    def needs_cuda(self) -> bool:
        """Whether its GPU cases cannot run on Apple's GPU."""
        return "metal" not in self.environments

    @property
    def uses_tensorflow(self) -> bool:
        return self.main_libraries == TENSORFLOW


def digest_function(source: str, key: str) -> str:
    """A digest of the file in `file.py:function` and its imports. `key` is the setting's name."""
    path = Path(source.rpartition(":")[0])
    if not path.is_file():
        raise BadRequest(f"{key} names {path}, which is not a file. Correct it.")
    return digest_files(with_imports(path))


def gpu_status(gpu: Gpu, needs_cuda: bool) -> tuple[str, str]:
    """The status and reason of GPU work, before any of it is tried."""
    if needs_cuda and gpus.is_apple(gpu):
        return SKIPPED, "the CUDA kernels need an NVIDIA GPU"
    status = {gpus.PRESENT: PENDING, gpus.ABSENT: SKIPPED, gpus.BROKEN: FAILED}[gpu["state"]]
    return status, gpu["reason"]
