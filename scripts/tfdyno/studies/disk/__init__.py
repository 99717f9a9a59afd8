"""The disk study: shards and small files, read past the page cache."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from tfdyno.machine import system
from tfdyno.machine.cold_reads import MANY_READERS
from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.disk import own_files
from tfdyno.studies.disk.settings import DiskSettings
from tfdyno.studies.study import Context, Need, Study
from tfdyno.util.errors import BadRequest
from tfdyno.util.units import format_size

SMALL_FILES, SHARDS, DIRECT, OWN_FILES = "small_files", "shards", "direct", "own_files"
IN_PARALLEL = f"readers={MANY_READERS}"


class Options(TypedDict, total=False):
    bytes: int
    file_bytes: int
    readers: int
    seconds: float
    folder: str
    storage: str  # what that folder is on
    files_stamp: str


def _cases(settings: DiskSettings, context: Context) -> list[Case]:
    options = Options(bytes=settings.size, file_bytes=settings.file_size, seconds=settings.seconds)
    if settings.folder:
        options |= Options(folder=settings.folder, storage=context.digests.get(settings.folder, ""))

    def case(variant: str, readers: int) -> Case[Options]:
        size, params = format_size(settings.size), IN_PARALLEL * (readers > 1)
        # The calibration shows nothing of how a disk drifts, so no two runs could be told apart.
        own = options | Options(readers=readers)
        if variant == OWN_FILES:
            own["files_stamp"] = context.digests.get(OWN_FILES, "")
        return Case("disk", "disk", variant, "cpu", size, params, own, tentative=True)

    ceiling = case(DIRECT, MANY_READERS)
    variants = [*[OWN_FILES] * bool(settings.folder), SMALL_FILES, SHARDS]
    cases = [replace(case(v, n), ceiling=ceiling.key) for v in variants for n in (1, MANY_READERS)]
    return [*with_references(cases, _reference), ceiling]


def _reference(case: Case[Options]) -> Case:
    if case.variant == SHARDS:
        return replace(case, variant=SMALL_FILES)
    return case.as_variant(case.variant)


def _digests(settings: DiskSettings) -> dict[str, str]:
    if not 0 < settings.file_size <= settings.size:
        raise BadRequest("disk.file_size must be above 0, and at most disk.size. Correct it.")
    if not settings.folder:
        return {}
    if not (Path(settings.folder).is_dir() and os.access(settings.folder, os.R_OK | os.X_OK)):
        raise BadRequest(
            f"disk.folder is {settings.folder}, which is no folder that you can read. Correct it."
        )
    return {
        settings.folder: system.disk(Path(settings.folder)),
        OWN_FILES: own_files.stamp(settings.folder),
    }


def _scratch_parent(settings: DiskSettings) -> Path | None:
    return Path(folder) if (folder := settings.folder) and os.access(folder, os.W_OK) else None


def _needs(settings: DiskSettings, device: str) -> Iterator[Need]:
    if not settings.folder:
        yield Need(f"disk.size {format_size(settings.size)}", disk=settings.size)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=DiskSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=13,
    digests=_digests,
    runners={"cpu": f"{__name__}.runner"},
    environments={"cpu": "numba"},
    metrics=(Metric("example_bytes", "bytes"),),
    data="data/records",
    times_the_disk=True,
    scratch_parent=_scratch_parent,
    replicate_seconds=lambda case: 1.3 * case.settings["seconds"],
)
