"""Resharding in independent parts: each job takes a run of the inputs and a share of the shards.

A shuffle has a stage before that, in which each job deals its records to all the jobs, by key.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np

from tfdyno.records import completeness, inputs, reshard, shuffling, tfds_folders
from tfdyno.records.assignment import write_by_count
from tfdyno.records.buckets import Bucket, fill_buckets
from tfdyno.records.digests import Tally
from tfdyno.records.layout import Layout, shard_name
from tfdyno.records.reader import read_blocks
from tfdyno.records.replacing import link_or_copy
from tfdyno.records.writer import ShardWriter
from tfdyno.util.errors import TfdynoError
from tfdyno.util.files import read_json, stamp_files, write_json

_RECEIPT = "receipt.json"


@dataclass(frozen=True)
class Task:
    """The inputs and options of one `tfdyno reshard`, which all its jobs share."""

    sets: dict[str, list[Path]]  # the inputs of each set of shards, by its name
    jobs: int
    shards: int
    compression: str | None = None
    seed: int | None = None
    tfds: tfds_folders.TfdsFolder | None = None
    notes: Sequence[str] = ()
    force: bool = False

    @classmethod
    def find(
        cls,
        files: str | None,
        name: str,
        shards: int,
        jobs: int,
        compression: str | None,
        shuffle: bool,
        seed: int,
        partial: bool = False,
        allow_duplicates: bool = False,
        mix_splits: bool = False,
        force: bool = False,
        output: Path | None = None,
    ) -> "Task":
        """Builds the task from the config's `reshard` section.

        With `output`, it also checks that the inputs are complete. That may read them all, so only
        one job asks for it.
        """
        found = inputs.find([files or ""], allow_duplicates)
        allowed = completeness.Allowed(partial, allow_duplicates, mix_splits)
        obstacle = "TFDS cannot read reshard.compression" * (compression not in (None, "none"))
        tfds = tfds_folders.choose(found, obstacle, allowed)
        if output and not tfds:
            found.notes += completeness.require(found, allowed, output=output)
        sets = tfds.splits if tfds else {name: found.files}
        local = {key: inputs.Inputs(list(own)).on_disk("reshard") for key, own in sets.items()}
        compression = compression or reshard.common_compression(found.files)
        order = seed if shuffle else None
        return cls(local, jobs, shards, compression, order, tfds, found.remarks, force)

    def parts(self, number: int) -> Iterator["_Part"]:
        """Job `number`'s part of each set. A set with few files leaves the last jobs none."""
        for place, files in enumerate(self.sets.values()):
            plan = divide([path.stat().st_size for path in files], self.jobs, self.shards)
            if number < len(plan):
                ends = accumulate((share for _, share in plan), initial=0)
                cuts = [shuffling.KEYS * end // self.shards for end in ends]
                own, share = plan[number]
                yield _Part(str(place), own.start, files[own.start : own.stop], share, cuts)


@dataclass(frozen=True)
class _Part:
    """One job's input files from one set, and the number of shards that it writes."""

    folder: str
    first_file: int
    files: list[Path]
    shards: int
    key_cuts: list[int]  # the shuffle keys at which each job's range begins and ends

    def jobs_for(self, keys: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.key_cuts[1:], keys, side="right")


def divide(sizes: Sequence[int], groups: int, shards: int) -> list[tuple[range, int]]:
    """Divides files and shards among groups by bytes. Returns each group's files and shards."""
    groups = min(groups, len(sizes), shards)
    ends = list(accumulate(max(1, size) for size in sizes))
    file_cuts, shard_cuts = [0], [0]
    for number in range(1, groups):
        # Every later group must be left one file and one shard.
        left = groups - number
        cuts = range(file_cuts[-1] + 1, len(sizes) - left + 1)
        file_cuts.append(min(cuts, key=lambda cut: abs(ends[cut - 1] * groups - ends[-1] * number)))
        share = round(shards * ends[file_cuts[-1] - 1] / ends[-1])
        shard_cuts.append(min(max(share, shard_cuts[-1] + 1), shards - left))
    files = (range(*pair) for pair in pairwise([*file_cuts, len(sizes)]))
    return list(zip(files, (b - a for a, b in pairwise([*shard_cuts, shards])), strict=True))


def scatter_group(task: Task, number: int, folder: Path) -> None:
    """A shuffle's first stage: a bucket for each job, and a receipt for what was read."""
    assert task.seed is not None
    folder.mkdir(parents=True, exist_ok=True)
    for part in task.parts(number):
        (own := folder / part.folder).mkdir()
        stamps, read = _stamps(part.files), Tally()
        files = map(read.passing, reshard.read_each(part.files, reshard.Options()))
        fill_buckets(shuffling.with_keys(files, task.seed, part.first_file), own, part.jobs_for)
        write_json(own / _RECEIPT, {"inputs": stamps, "read": asdict(read)})


def reshard_group(task: Task, number: int, folder: Path, scattered: Sequence[Path] = ()) -> None:
    """Write one job's shards, read them back, and leave a receipt for `join`."""
    folder.mkdir(parents=True, exist_ok=True)
    for part in task.parts(number):
        (own := folder / part.folder).mkdir()
        layout = Layout(part.shards)
        with ShardWriter(own, task.compression or "none") as writer:
            if task.seed is None:
                stamps = _stamps(part.files)
                read = Tally.of(reshard.read_each(part.files, reshard.Options()))
                receipt = {"inputs": stamps, "read": asdict(read)}
                reshard.distribute(part.files, layout, reshard.Options(), writer)
            else:
                receipt = read_json(scattered[number] / part.folder / _RECEIPT)
                paths = (job / part.folder / str(number) for job in scattered)
                keyed = chain.from_iterable(Bucket(p).read() for p in paths if p.exists())
                keys = range(*part.key_cuts[number : number + 2])
                writer.start_files(part.shards)
                with shuffling.sorted_by_key(keyed, own, keys) as (total, blocks):
                    write_by_count((b for b, _ in blocks), layout.counts_for(total), writer)
        shards = [
            {"bytes": path.stat().st_size, "found": asdict(Tally.of([read_blocks(path)]))}
            for path in map(writer.path, range(part.shards))
        ]
        write_json(own / _RECEIPT, receipt | {"shards": shards})


def join(task: Task, jobs: Sequence[Path], folder: Path) -> list[Tally]:
    """Put the jobs' shards in `folder`, if they hold what was read. Returns each set's tally."""
    checked = {
        name: _checked_shards(files, [p for job in jobs if (p := job / str(place)).exists()])
        for place, (name, files) in enumerate(task.sets.items())
    }
    folder.mkdir()
    counts = {}
    for name, shards in checked.items():
        for number, path in enumerate(shards):
            # The part stays whole, in case this job is killed.
            link_or_copy(path, folder / shard_name(name, number, len(shards)))
        counts[name] = [tally.records for tally in shards.values()]
    if task.tfds:
        for name, content in task.tfds.metadata(counts, keeps_order=task.seed is None).items():
            (folder / name).write_bytes(content)
    return [sum(shards.values(), Tally()) for shards in checked.values()]


def _checked_shards(files: Sequence[Path], parts: Sequence[Path]) -> dict[Path, Tally]:
    receipts = [read_json(part / _RECEIPT) for part in parts]
    if [stamp for receipt in receipts for stamp in receipt["inputs"]] != _stamps(files):
        raise TfdynoError("the input files changed while the jobs ran. Run again.")
    shards = {
        path: Tally(**shard["found"])
        for part, receipt in zip(parts, receipts, strict=True)
        for number, shard in enumerate(receipt["shards"])
        if (path := part / str(number)).stat().st_size == shard["bytes"]
    }
    read = sum((Tally(**receipt["read"]) for receipt in receipts), Tally())
    found = sum(shards.values(), Tally())
    if found != read or len(shards) < sum(len(receipt["shards"]) for receipt in receipts):
        raise TfdynoError(
            f"the inputs have {read.records:,} records, but the shards hold {found.records:,} "
            f"intact ones, with the digest {found.digest[:12]} for {read.digest[:12]}. "
            f"Check the disk, delete {parts[0].parents[1]}, and run again."
        )
    return shards


def _stamps(files: Sequence[Path]) -> list[list[str]]:
    return [[str(path), stamp_files([path])] for path in files]
