"""Measures one case of the disk study."""

import errno
import os
import shutil
from functools import cache
from mimetypes import guess_type
from pathlib import Path
from statistics import fmean

from tfdyno.datasets.manifest import Manifest
from tfdyno.machine.cold_reads import MANY_READERS, MOST_FILES, ColdFiles
from tfdyno.measure.cache import cached, shared_folder
from tfdyno.measure.cases import Case, Replicate
from tfdyno.measure.timing import Trial
from tfdyno.studies.disk import DIRECT, OWN_FILES, SMALL_FILES, Options, own_files
from tfdyno.util.errors import Skipped, TfdynoError
from tfdyno.util.units import format_size

_WRITTEN_AT_ONCE = 4 << 20


def measure(case: Case[Options], data: Path | None) -> Trial:
    assert data
    settings, values = case.settings, dict[str, list[float]]()
    if case.variant == OWN_FILES:
        files = list(map(Path, cached("own files", lambda: _names_in(settings["folder"]))))
        example_bytes = cached("own examples", lambda: _bytes_an_example(files))
        values["image_share"] = [_share_of(files, "image/")]
        values["loose_share"] = [fmean(path.parent == Path(settings["folder"]) for path in files)]
    elif "folder" in settings and not os.access(settings["folder"], os.W_OK):
        raise Skipped("disk.folder is read-only, so only its own files were read")
    elif case.variant == SMALL_FILES:
        example_bytes = settings["file_bytes"]
        count = max(MANY_READERS, min(MOST_FILES, settings["bytes"] // 4 // example_bytes))
        files = _written(shared_folder(data.parent) / "small", count, example_bytes)
    else:
        size = -(-settings["bytes"] // MANY_READERS)
        files = _written(shared_folder(data.parent) / "shards", MANY_READERS, size)
        manifest = Manifest.load(data)
        stored = sum(path.stat().st_size for path in manifest.files(data, "train"))
        example_bytes = stored / manifest.examples["train"]

    cold, is_direct = _cold(tuple(files), settings["bytes"]), case.variant == DIRECT
    try:
        steady = yield from cold.slices(settings["readers"], settings["seconds"], is_direct)
    except OSError as error:
        if is_direct and error.errno == errno.EINVAL:
            raise Skipped("this file system has no direct reads") from None
        raise
    timings = {"steady": [seconds * settings["bytes"] for seconds in steady]}
    values |= {"example_bytes": [float(example_bytes)]} if example_bytes else {}
    values["is_remote"] = [float(cold.is_remote)]
    return Replicate(timings, settings["bytes"] / 1e6, "MB/s", "cpu", values)


_cold = cache(ColdFiles)


def _written(folder: Path, count: int, size: int) -> list[Path]:
    """Files of random bytes, which no file system can compress or share. Later rounds find them."""
    files = [folder / str(number) for number in range(count)]

    def write() -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if count * size > shutil.disk_usage(folder).free:
            raise TfdynoError(f"the disk has no {format_size(count * size)} free. Lower disk.size")
        for path in files:
            with path.open("wb") as file:
                for at in range(0, size, _WRITTEN_AT_ONCE):
                    file.write(os.urandom(min(_WRITTEN_AT_ONCE, size - at)))

    cached(folder.name, write)
    return files


def _names_in(folder: str) -> list[str]:
    sizes = own_files.sizes_below(folder)
    if sum(sizes.values()) < own_files.LEAST_BYTES:
        least = format_size(own_files.LEAST_BYTES)
        raise Skipped(f"disk.folder holds under {least} of its own to read")
    return sorted(sizes)


def _share_of(files: list[Path], *kinds: str) -> float:
    return fmean((guess_type(path.name)[0] or "").startswith(kinds) for path in files)


def _bytes_an_example(files: list[Path]) -> float | None:
    """A record, if they are TFRecords, or a file of media. Any other file may hold many."""
    from tfdyno.records.reader import compression_of, read_blocks

    sizes = {path: path.stat().st_size for path in files}
    largest = max(sizes, key=sizes.__getitem__)
    try:
        block = next(read_blocks(largest))
    except (TfdynoError, StopIteration):
        return (
            fmean(sizes.values()) if _share_of(files, "image/", "audio/", "video/") > 0.5 else None
        )
    return block.size / len(block) if compression_of(largest) == "none" else None
