"""The pipeline study: ways to map a function and to read records, beside the training step."""

import math
from collections.abc import Iterator
from pathlib import Path

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.pipeline import snippets
from tfdyno.studies.pipeline.options import MOST_OWN_BYTES, Options
from tfdyno.studies.pipeline.settings import PipelineSettings
from tfdyno.studies.study import (
    MNIST_PIXELS,
    STARTUP_AND_FIRST_CALL,
    TENSORFLOW,
    TENSORFLOW_ENVIRONMENTS,
    TENSORFLOW_LIBRARIES,
    Context,
    Need,
    Study,
    digest_function,
)
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import COMPANION, digest_files, matching_files

OWN = ("function", "files")  # the workloads of the user's own code and files
_SPECTRUM_ROW = [10_000]
_IMAGE = [28, 28, 1]
_TUNED_SHARDS = 10
_BATCH = 128
_PARALLEL: tuple[Options, ...] = (
    {"calls": 8},
    {"calls": 8, "ordered": "no"},
    {},
    {"ordered": "no"},
)
_SHUFFLED: tuple[Options, ...] = ({}, {"read": "interleaved"}, {"cache": "yes"})


def _params(axes: Options) -> str:
    return ",".join(f"{key}={value}" for key, value in axes.items())


def _input_of(settings: PipelineSettings, context: Context) -> Options:
    if settings.input == "files" and (files := settings.files):
        return Options(shape=[], input="files", files=files, files_stamp=context.digests[files])
    options = Options(shape=settings.input_shape or _IMAGE)
    return options if settings.input == "float32" else options | {"input": settings.input}


def _map_cases(settings: PipelineSettings, context: Context) -> Iterator[Case]:
    variants: list[tuple[str, Options]] = [("pinned", {}), ("direct", {}), ("batched", {})]
    if context.device == "cpu":
        parallel = [("parallel", axes) for axes in _PARALLEL]
        variants = [("baseline", {}), *parallel, *variants[1:], ("tuned", {})]
    workloads = {"spectrum": Options(shape=_SPECTRUM_ROW)}
    if (source := settings.function) and (context.device == "cpu" or settings.input != "files"):
        own = Options(function=source, function_digest=context.digests[source])
        workloads["function"] = own | _input_of(settings, context)
    for workload, about in workloads.items():
        for rows in settings.rows:
            for variant, axes in variants:
                options = about | axes | {"rows": rows}
                options["code"] = snippets.for_map(variant, options, context.cores)
                key = workload, variant, context.device, str(rows), _params(axes)
                yield Case("pipeline", *key, options, version=3 if variant == "tuned" else 1)


def _read_cases(settings: PipelineSettings, context: Context) -> Iterator[Case]:
    layouts = [Options(shards=count) for count in settings.shards if count != _TUNED_SHARDS]
    layouts += [{}, {"compression": "gzip"}]
    variants: list[tuple[str, Options]] = [("baseline", {}), ("batched", {})]
    variants += [*(("interleaved", layout) for layout in layouts), ("tuned", {})]
    variants += [("shuffled", axes) for axes in _SHUFFLED]
    workloads = {"records": Options()}
    if files := settings.files:
        workloads["files"] = Options(files=files, files_stamp=context.digests[files])
    size = str(settings.records)
    for workload, about in workloads.items():
        for variant, axes in variants + [("training", Options())] * (workload == "records"):
            is_one_file = variant in ("baseline", "batched", "shuffled") and "read" not in axes
            shards = 1 if is_one_file else _TUNED_SHARDS
            options = Options(records=settings.records, shards=shards, compression="none")
            options = options | about | axes | {"code": snippets.for_reading(variant, about | axes)}
            key = workload, variant, "cpu", size, _params(axes)
            yield Case("pipeline", *key, options, version=2 if variant == "interleaved" else 1)


def _cases(settings: PipelineSettings, context: Context) -> list[Case]:
    cases = list(_map_cases(settings, context))
    cases += _read_cases(settings, context) if context.device == "cpu" else ()
    cases += [Case("pipeline", "step", m, context.device, str(_BATCH)) for m in settings.models]
    if not settings.all_variants:
        cases = [c for c in cases if c.workload in OWN or not (c.params or c.variant == "shuffled")]
    for case in cases:
        case.settings.update(seed=context.seed, seconds=settings.seconds, batch_size=_BATCH)
    return with_references(cases, lambda case: case.as_variant("baseline"))


def _digests(settings: PipelineSettings) -> dict[str, str]:
    digests = {}
    if settings.function:
        digests[settings.function] = digest_function(settings.function, "pipeline.function")
        if settings.input == "float32" and not settings.input_shape:
            raise BadRequest("pipeline.function needs pipeline.input_shape, such as [28, 28].")
        if settings.input == "files" and not settings.files:
            raise BadRequest("pipeline.input is files, so set pipeline.files to your TFRecords.")
    if settings.files:
        digests[settings.files] = _digest_records(settings.files)
    return digests


def _digest_records(pattern: str) -> str:
    """A digest of as much of the user's records as the study reads, plus a quarter for framing."""
    if not (files := matching_files(pattern)):
        raise BadRequest(f"pipeline.files is {pattern}, which matches no file.")
    records = [file for file in files if not file.name.startswith(".") and _may_be_records(file)]
    return digest_files(records, most_bytes=MOST_OWN_BYTES * 5 // 4)


def _may_be_records(path: Path) -> bool:
    """False only for a plain companion file. The reader's exact test would import NumPy."""
    if not COMPANION.fullmatch(path.name):
        return True
    with path.open("rb") as file:
        head = file.read(12)
    return b"\0" in head or not head.isascii()


def _needs(settings: PipelineSettings, device: str) -> Iterator[Need]:
    rows = max(settings.rows)
    yield Need(f"pipeline.rows {rows:,}", memory=2 * 4 * rows * _SPECTRUM_ROW[0])
    if settings.function and settings.input != "files" and (shape := settings.input_shape):
        yield Need(f"pipeline.input_shape {shape}", memory=4 * rows * math.prod(shape))
    if device == "cpu":
        pixels = settings.records * MNIST_PIXELS
        yield Need(f"pipeline.records {settings.records:,}", memory=pixels, disk=pixels)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=PipelineSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=42,
    runners=dict.fromkeys(("cpu", "gpu"), f"{__name__}.runner"),
    environments=TENSORFLOW_ENVIRONMENTS,
    main_libraries=TENSORFLOW,
    libraries=TENSORFLOW_LIBRARIES,
    packages=("training",),
    metrics=(*STARTUP_AND_FIRST_CALL, Metric("traces", "")),
    data="data/preprocessed",
    digests=_digests,
    # So that whatever the user's function starts has ended before the other cases are timed.
    process_of=lambda case: "own" if case.workload == "function" else "",
    # The step is what reading the records has to keep up with.
    group_of=lambda case: (
        "records" if case.workload in ("records", "step") else f"{case.workload}/{case.size}"
    ),
)
