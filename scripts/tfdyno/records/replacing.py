"""When record files may be replaced, and what goes and stays when they are."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from tfdyno.errors import BadRequest, TfdynoError
from tfdyno.records.reader import holds_records
from tfdyno.records.streamed import Pipe, Source
from tfdyno.staging import Snapshot, publish, snapshot

_INDEX_START = re.compile(rb"\Z|0 \d+\r?\n")


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Source], force: bool) -> Snapshot:
    """Refuse to replace an input, under any name, or to replace anything without `force`."""
    existing = [path for path in outputs if os.path.lexists(path)]
    input_ids = {_identity(path) for path in inputs if isinstance(path, Path)}
    if _has_pipe(inputs):
        input_ids.add(_identity(0))  # as in `- < file`
    for path in filter(Path.exists, existing):
        if _identity(path) in input_ids:
            raise BadRequest(f"{path} is an input and is never overwritten. Choose another output.")
        if not path.is_file():
            raise BadRequest(f"{path} exists and is not a regular file. Choose another output.")
    if existing and not force:
        raise BadRequest(f"{existing[0]} exists. Add --force to replace it.")
    return snapshot(existing)


def refuse_input_as_output(descriptor: int, inputs: Sequence[Source]) -> None:
    for path in (source for source in inputs if isinstance(source, Path)):
        if _identity(path) == _identity(descriptor):
            raise BadRequest(f"{path} is an input and is never overwritten. Choose another output.")


def _identity(file: Path | int) -> tuple[int, int]:
    status = os.stat(file)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _has_pipe(inputs: Sequence[Source]) -> bool:
    return any(isinstance(source, Pipe) for source in inputs)


def publish_records(
    moves: Mapping[Path, Path],
    replaced: Sequence[Path],
    inputs: Sequence[Source],
    sync: bool = False,
    tell: Callable[[str], object] | None = None,
) -> None:
    """`staging.publish`, for a command whose inputs may come from a program that has failed."""
    old = list(filter(Path.is_file, replaced))
    if old and not any(map(holds_records, moves)):
        for path in filter(holds_records, old):
            raise TfdynoError(
                f"the input has no records, so {path} was kept. Check what made the input. "
                "If an empty output is meant, delete the old one first."
            )
    # A pipe that ends early, between two records, looks like one that is complete.
    if _has_pipe(inputs) and _size(moves) < _size(old):
        kept = Path(tempfile.mkdtemp(prefix=".tfdyno-replaced-", dir=old[0].parent))
        for path in old:
            link_or_copy(path.resolve(), kept / path.name)
        if tell:
            tell(f"the new output is smaller, so the old one is in {kept} until you delete that")
    drop_indexes(final for final in moves.values() if index_of(final) not in replaced)
    publish(moves, replaced, sync)


def _size(files: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in files)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def index_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.idx")


def drop_indexes(files: Iterable[Path]) -> None:
    """Of files that are about to get new content. A reader would jump to the wrong places."""
    for index in filter(os.path.isfile, map(index_of, files)):
        with index.open("rb") as file:
            is_index = _INDEX_START.match(file.read(32))
        if is_index:
            index.unlink()
