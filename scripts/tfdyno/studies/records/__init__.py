"""The records study: tfdyno's record tools beside the usual tf.data recipes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.records.settings import RecordsSettings
from tfdyno.studies.study import (
    MNIST_PIXELS,
    STARTUP_AND_FIRST_CALL,
    TENSORFLOW,
    Context,
    Need,
    Study,
)
from tfdyno.util.units import format_size

_VERSIONS = {
    ("split", "copy"): 2,
    ("split", "tuned"): 2,
    ("split", "command"): 2,
    ("gzip", "tuned"): 2,
    ("gzip", "command"): 2,
}


class Options(TypedDict):
    amount: int  # of bytes, or of Examples
    seconds: float


def _cases(settings: RecordsSettings, context: Context) -> list[Case]:
    def case(workload: str, size: str, amount: int) -> Case[Options]:
        options = Options(amount=amount, seconds=settings.seconds)
        return Case("records", workload, "copy", context.device, size, settings=options)

    copy = case("split", format_size(settings.size), settings.size)
    splits = ("baseline", "shard", "writers", "tuned", "command")
    gzip = case("gzip", format_size(settings.gzip_size), settings.gzip_size)
    examples = case("examples", str(settings.examples), settings.examples)
    cases = [
        *(replace(copy, variant=name, ceiling=copy.key) for name in splits),
        copy,
        *(replace(gzip, variant=name) for name in ("baseline", "tuned", "command")),
        *(replace(examples, variant=name) for name in ("baseline", "tuned")),
    ]
    if not settings.all_variants:
        cases = [
            c for c in cases if c.workload == "split" and c.variant not in ("shard", "writers")
        ]
    cases = [replace(c, version=_VERSIONS.get((c.workload, c.variant), 1)) for c in cases]
    return with_references(cases, lambda case: case.as_variant("baseline"))


def _needs(settings: RecordsSettings, device: str) -> Iterator[Need]:
    yield Need(f"records.size {format_size(settings.size)}", disk=2 * settings.size)
    yield Need(f"records.gzip_size {format_size(settings.gzip_size)}", disk=settings.gzip_size)
    pixels = settings.examples * MNIST_PIXELS
    yield Need(f"records.examples {settings.examples:,}", memory=2 * pixels, disk=pixels)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=RecordsSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=19,
    runners={"cpu": f"{__name__}.runner"},
    environments={"cpu": "tensorflow"},
    main_libraries=TENSORFLOW,
    libraries=("numpy", "llvmlite", "isal", "protobuf"),
    packages=("records",),
    metrics=(*STARTUP_AND_FIRST_CALL, Metric("output_share", "share")),
    data="data/records",
    times_the_disk=True,
)
