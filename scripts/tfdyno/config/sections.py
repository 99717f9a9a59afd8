"""The settings that belong to no study, and the whole config as one typed value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from tfdyno.datasets.settings import Compression, DataSettings, PreprocessSettings, ShardSettings
from tfdyno.studies import STUDIES, STUDY_PARTS
from tfdyno.studies.study import Context, Study
from tfdyno.util.errors import BadRequest
from tfdyno.util.settings import (
    GIB,
    PRESETS,
    Choice,
    FileCount,
    Items,
    PathText,
    Range,
    Setting,
    Size,
    Word,
    by_preset,
    declared_in,
    setting,
)


@dataclass(frozen=True)
class General:
    label: str | None = setting(None, "the machine's name in the results; by default its host name")
    preset: Annotated[str, Choice(PRESETS)] = setting("quick", "`smoke`, `quick` or `full`")
    seed: Annotated[int, Range(0, 2**31 - 1)] = setting(
        0, "for the held-out split, the random images, the weights and the data order"
    )
    studies: list[Annotated[str, Choice(tuple(STUDIES))]] | None = setting(
        None,
        f"which of {', '.join(f'`{name}`' for name in STUDIES)} to measure; by default all. "
        "The others keep their valid results",
    )
    devices: list[Literal["cpu", "gpu"]] = setting(
        ["cpu", "gpu"], "`cpu` alone also leaves out the GPU's rows and environments"
    )
    replicates: Annotated[int, Range(1, 1000)] = by_preset(
        "rounds, each in fresh processes; an interval needs 2", smoke=1, quick=4, full=5
    )
    extra_replicates: Annotated[int, Range(0, 1000)] = by_preset(
        "the most further rounds where an interval is wide; 0 if you set `replicates`",
        smoke=0,
        quick=6,
        full=3,
    )
    timeout: Annotated[float, Range(0, 10**6)] = by_preset(
        "seconds after which one replicate of a case fails", smoke=600, quick=1800, full=14_400
    )
    wait_for_quiet: Annotated[int, Range(0, 3600)] = by_preset(
        "the most seconds to wait for another program's burst of work to end",
        smoke=0,
        quick=10,
        full=30,
    )
    again: bool = setting(False, "measure the chosen studies even if their results are valid")


@dataclass(frozen=True)
class TargetSettings:
    """An item of `cluster.targets`."""

    name: Word | None = setting(None, "its name in the results")
    partition: Word | None = setting(None, "where its jobs may run")
    node: Word | None = setting(None, "the one node on which they may")
    constraint: str | None = setting(None, "as in Slurm's `--constraint`")
    gpus: Annotated[int, Range(0, 1000)] = setting(0, "what its GPU jobs ask for")
    gpu_type: Word | None = setting(None, "as in `--gpus=TYPE:1`")
    each: Literal["node", "gpu"] | None = setting(None, "one target for every one that fits")


_TARGETS = "a list such as [{partition: cpu}, {partition: gpu, gpus: 1}]"


@dataclass(frozen=True)
class ClusterSettings:
    targets: Annotated[list[TargetSettings], Items(2000, description=_TARGETS)] | None = setting(
        None, f"where `--profile slurm` measures: {_TARGETS}. By default it finds one or two"
    )
    partition: Word | None = setting(
        None, "of the jobs that measure nothing, and of targets that name none"
    )
    account: Word | None = setting(None, "to charge")
    qos: Word | None = setting(None, "as in Slurm's `--qos`")
    reservation: Word | None = setting(None, "to run in; only its nodes are measured")
    patience: Annotated[int, Range(1, 10**6, "minutes")] = setting(
        30, "minutes for which a limit or a missing node may hold a job back"
    )
    gpu_type: Word | None = setting(None, "as in `--gpus=TYPE:1`")
    time: Annotated[int, Range(1, 10**6, "minutes")] = by_preset(
        "minutes for a timed job", smoke=15, quick=60, full=1440
    )
    memory: Size = by_preset(
        "for a timed job, such as `16GB`", smoke=3 * GIB, quick=6 * GIB, full=24 * GIB
    )
    exclusive: bool = setting(True, "`false` where the site forbids exclusive jobs")
    cores: Annotated[int, Range(1, 100_000)] = setting(4, "of a timed job that is not exclusive")
    scratch: str | None = setting(
        None,
        "a folder on each node's own disk, by default `$TMPDIR` or `/tmp`. "
        "Variables such as `$SLURM_TMPDIR` are read on the node",
    )
    environments: PathText | None = setting(
        None, "the folder for conda and its environments; by default `~/.cache/tfdyno`"
    )


@dataclass(frozen=True)
class ReshardSettings:
    files: PathText | None = setting(
        None, "a glob, folder or `NAME@N` of TFRecords, for `tfdyno reshard`"
    )
    name: Word = setting("records", "the shards go to `data/resharded/NAME/`")
    shards: FileCount = setting(100, "how many to write")
    jobs: FileCount = setting(8, "each takes a group of the files")
    compression: Compression | None = setting(
        None, "`none`, `gzip` or `zlib`; by default the input's"
    )
    shuffle: bool = setting(False, "put all records in random order, across the jobs")
    seed: Annotated[int, Range(0, 2**63 - 1)] = setting(0, "of that order")
    partial: bool = setting(False, "go on although shards or subfolders are left out")
    allow_duplicates: bool = setting(False, "go on although some files repeat others")
    mix_splits: bool = setting(False, "pour splits such as `train` and `test` into one")
    force: bool = setting(False, "replace an earlier set that holds other records")


SECTIONS: dict[str, type] = {
    "data": DataSettings,
    "shards": ShardSettings,
    "preprocess": PreprocessSettings,
    **{name: study.settings for name, study in STUDIES.items()},
    "cluster": ClusterSettings,
    "reshard": ReshardSettings,
}
SETTINGS: dict[str, Setting] = {  # by dotted key
    prefix + entry.name: entry
    for prefix, section in {"": General, **{f"{n}.": s for n, s in SECTIONS.items()}}.items()
    for entry in declared_in(section)
}


@dataclass(frozen=True)
class Config(General):
    data: DataSettings = field(default_factory=DataSettings)
    shards: ShardSettings = field(default_factory=ShardSettings)
    preprocess: PreprocessSettings = field(default_factory=PreprocessSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    reshard: ReshardSettings = field(default_factory=ReshardSettings)
    of_study: Mapping[str, Any] = field(default_factory=dict)  # each is that study's dataclass
    digests: Mapping[str, dict[str, str]] = field(default_factory=dict)  # by study
    from_preset: frozenset[str] = field(default=frozenset(), compare=False)  # by dotted key

    @property
    def chosen(self) -> list[Study]:
        named = (study for name, study in STUDIES.items() if name in (self.studies or STUDIES))
        return [study for study in named if not study.lacks(self.of_study[study.name])]

    @property
    def chosen_jobs(self) -> list[tuple[Study, str]]:
        """Each part of a chosen study with each device on which it has cases."""
        names = {study.name for study in self.chosen}
        return [
            (part, device)
            for part in STUDY_PARTS.values()
            for device in self.devices
            if part.name in names
            and device in part.runners
            and part.cases(
                self.of_study[part.name], Context(device, digests=self.digests[part.name])
            )
        ]

    @property
    def asked_again(self) -> list[str]:
        """The studies to measure even if their results are valid."""
        return [study.name for study in self.chosen] if self.again else []


if _taken := STUDIES.keys() & {entry.name for entry in fields(Config)}:
    raise BadRequest(
        f"a study cannot be called {min(_taken)}, which is a config key. Rename its folder."
    )
