"""Ways to read and parse TFRecords, from one file record by record to the tuned pipeline."""

import time
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno import records
from tfdyno.machine.cold_reads import bytes_from_disk
from tfdyno.measure import lifetime
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Budget, Trial, repeat, time_call
from tfdyno.studies.pipeline import record_sets, snippets
from tfdyno.studies.pipeline.options import Options
from tfdyno.studies.pipeline.record_sets import RecordSet
from tfdyno.training import pipelines
from tfdyno.training.iterators import Passes
from tfdyno.util.errors import TfdynoError
from tfdyno.util.files import scratch_folder


def write_shards(folder: Path, payloads: list[bytes], shards: int, compression: str) -> list[Path]:
    files = [folder / f"{number}-of-{shards}" for number in range(shards)]
    for number, path in enumerate(files):
        if not path.exists():
            records.write(path, payloads[number::shards], compression=compression)
    return files


def build(case: Case[Options], files: list[Path], parse: Any) -> Any:
    if case.variant == "training":
        return pipelines.tuned(files, parse, case.settings["batch_size"])
    return snippets.run(case.settings["code"], tf=tf, files=list(map(str, files)), parse=parse)


def measure(case: Case[Options], data: Path) -> Trial:
    settings = case.settings
    if case.workload == "files":
        source = record_sets.users_files(settings["files"], settings["records"])
    else:
        source = record_sets.own_shards(data, settings["records"])
    count, compression = len(source.payloads), settings["compression"]
    folder = scratch_folder(data.parent) / f"{case.workload}-{count}-{compression}"
    files = write_shards(folder, source.payloads, settings["shards"], compression)

    started = time.perf_counter()
    dataset = build(case, files, source.parse)
    passes, building = Passes(dataset), time.perf_counter() - started
    batches, first = passes.first()
    _check(source, batches)
    del batches

    if case.variant == "training":
        steps = -(-count // settings["batch_size"])
        endless = iter(
            pipelines.for_training(dataset, count, settings["batch_size"], settings["seed"])
        )
        next(endless)  # fills the shuffle buffer
        lifetime.keep(endless)
        count = steps * settings["batch_size"]

    fetched = 0

    def take(batches: int) -> None:
        if case.variant == "training":
            deque(islice(endless, batches), 0)

    def timed_pass() -> float:
        nonlocal fetched
        before = bytes_from_disk()
        if case.variant == "training":
            seconds = time_call(lambda: take(steps))
        else:
            seconds = passes.time_one(deque(maxlen=0).extend)
        fetched += bytes_from_disk() - before
        return seconds

    slices = yield from repeat(timed_pass, Budget.of(case), lambda: take(pipelines.PREFETCHED))
    size = max(1, sum(path.stat().st_size for path in files))
    values = {"disk_share": [fetched / size], "parsed": [float(source.is_parsed)]}
    timings = {"first": [building + first]} | slices.timings()
    return Replicate(timings, count, "examples/s", "cpu", values)


def _check(source: RecordSet, batches: list[Any]) -> None:
    totals = {name: np.zeros(2, np.int64) for name in source.checksums}
    for batch in batches:
        for name, values in source.columns(batch).items():
            totals[name] += record_sets.checksum(values)
    if {name: tuple(total) for name, total in totals.items()} != source.checksums:
        raise TfdynoError("the parsed features differ from those in the files")
