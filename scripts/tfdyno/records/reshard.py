"""`split` and `merge`: writes the same records to a different number of files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import BinaryIO

from tfdyno.records import contiguous, shuffling
from tfdyno.records.assignment import write_by_count, write_by_size
from tfdyno.records.buckets import KeyedBlock
from tfdyno.records.compression import as_output, named_by
from tfdyno.records.framing import Block
from tfdyno.records.layout import Layout, shard_name
from tfdyno.records.metadata import expected_counts
from tfdyno.records.reader import (
    DEFAULT_MAX_RECORD_SIZE,
    THREADED_BLOCKS,
    Progress,
    compression_of,
    read_blocks,
)
from tfdyno.records.remote import Url
from tfdyno.records.replacing import check_outputs, publish_records
from tfdyno.records.scattering import scatter
from tfdyno.records.streamed import CHANGED, Pipe, Source
from tfdyno.records.writer import ShardWriter, pipe_blocks
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.files import stamp_files
from tfdyno.util.staging import Snapshot, require_unchanged, staging_folder

_LONGEST_FILE_NAME = 255


@dataclass(frozen=True)
class Options:
    """How the record commands read and write."""

    compression: str | None = None  # None keeps the input's
    force: bool = False
    sync: bool = False
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE
    progress: Progress | None = None
    seed: int | None = None  # None keeps the order
    tell: Callable[[str], object] | None = None  # takes a note for the user


def split(
    inputs: Sequence[Source],
    folder: Path,
    name: str,
    layout: Layout,
    options: Options,
    index: bool = False,
) -> dict[Path, int]:
    """Write the shard set `name` in `folder`. Returns each file's number of records."""
    check_name(name)
    if layout.needs_total and options.seed is None:
        _refuse_pipes(inputs)
    compression = options.compression or common_compression(inputs)
    if index and compression != "none":
        raise BadRequest("an index only works on uncompressed files. Add --compression none.")
    with staging_folder(folder, name) as staging:
        replaceable = check_outputs(existing_set(folder, name), inputs, options.force)
        with ShardWriter(staging, compression, index) as writer:
            distribute(inputs, layout, options, writer)
        moves = {staged: folder / final for staged, final in writer.final_names(name).items()}
        require_unchanged(replaceable, existing_set(folder, name))
        publish_records(moves, list(replaceable), inputs, options.sync, options.tell)
    return {moves[writer.path(shard)]: count for shard, count in enumerate(writer.counts)}


def check_name(name: str) -> None:
    if not name or "/" in name or name.startswith("."):
        raise BadRequest(f"the name {name!r} must be a plain file name, with no / or leading dot.")
    if len(os.fsencode(shard_name(name, 0, 1) + ".idx")) > _LONGEST_FILE_NAME:
        raise BadRequest("the shards' names would be too long. Give a shorter --name.")


def _refuse_pipes(inputs: Sequence[Source]) -> None:
    for pipe in (source for source in inputs if isinstance(source, Pipe)):
        raise BadRequest(
            f"{pipe} can be read only once, and this split must count the records first. "
            "Each of these reads once: --assign round-robin (with --shards), --assign hash, "
            "--shuffle, or --records or --size in place of a number of files."
        )


def merge(inputs: Sequence[Source], output: Path, options: Options) -> int:
    """Join the inputs. Returns the number of records."""
    replaceable = check_outputs([output], inputs, options.force)
    compression = options.compression or named_by(output) or common_compression(inputs)
    with (
        new_file(output, replaceable, inputs, compression, options) as writer,
        _ordered(inputs, options, writer.folder) as (_, blocks),
    ):
        writer.write_one_file(blocks)
    return writer.counts[0]


@contextmanager
def new_file(
    output: Path,
    replaceable: Snapshot,
    inputs: Sequence[Source],
    compression: str,
    options: Options,
) -> Iterator[ShardWriter]:
    """Yields a writer whose one file becomes `output` if the `with` body succeeds."""
    with staging_folder(output.parent, output.name) as staging:
        with ShardWriter(staging, compression) as writer:
            yield writer
        require_unchanged(replaceable, [output])
        publish_records({writer.path(0): output}, [output], inputs, options.sync, options.tell)


def merge_into_pipe(inputs: Sequence[Source], pipe: BinaryIO, options: Options) -> int:
    def blocks() -> Iterator[Block]:
        with _ordered(inputs, options, None) as (_, ordered):
            yield from ordered

    return pipe_blocks(pipe, blocks(), options.compression or common_compression(inputs))


def distribute(
    inputs: Sequence[Source], layout: Layout, options: Options, writer: ShardWriter
) -> None:
    """Writes the inputs' records to the writer's files, as `layout` says."""
    writer.start_files(layout.files or 1)
    if layout.needs_total and options.seed is None:
        with unchanging(inputs):
            contiguous.split(inputs, layout, writer, options.max_record_size, options.progress)
        return
    with _ordered(inputs, options, writer.folder) as (total, blocks):
        if layout.assign != "contiguous":
            scatter(blocks, layout, writer)
        elif layout.size:
            write_by_size(blocks, layout.size, writer)
        elif layout.records:
            write_by_count(blocks, repeat(layout.records), writer)
        elif not layout.counts:
            write_by_count(blocks, layout.counts_for(total), writer)
        elif (found := write_by_count(blocks, layout.counts, writer)) != sum(layout.counts):
            raise BadRequest(
                f"the counts add up to {sum(layout.counts)}, but the input has {found} records."
            )


@contextmanager
def _ordered(
    inputs: Sequence[Source], options: Options, scratch: Path | None
) -> Iterator[tuple[int, Iterable[Block]]]:
    """Yields the record count and the blocks in output order. The count is 0 unless shuffled."""
    files = read_each(inputs, options)
    if options.seed is None:
        yield 0, chain.from_iterable(files)
        return
    with shuffling.sorted_by_key(shuffling.with_keys(files, options.seed), scratch) as (
        total,
        blocks,
    ):
        yield total, _with_progress(blocks, total, inputs, options.progress)


def _with_progress(
    blocks: Iterable[KeyedBlock], total: int, inputs: Sequence[Source], progress: Progress | None
) -> Iterator[Block]:
    """Reports the writing of shuffled blocks as a second pass over the inputs' bytes."""
    size = sum(source.stat().st_size for source in inputs if isinstance(source, Path))
    for block, _ in blocks:
        if progress:
            progress(size * len(block) // total)
        yield block


def read_each(inputs: Sequence[Source], options: Options) -> Iterator[Iterator[Block]]:
    """An iterator of blocks for each input. Raises if any input changes meanwhile."""
    expected, limit = expected_counts(inputs), options.max_record_size
    with unchanging(inputs):
        for path in inputs:
            yield read_blocks(
                path,
                limit,
                progress=options.progress,
                expected=expected.get(path),
                ahead=THREADED_BLOCKS,
            )


@contextmanager
def unchanging(inputs: Sequence[Source]) -> Iterator[None]:
    """Raises at the end of the `with` body if any input has changed since its start."""
    versions = {source: _version(source) for source in inputs}
    yield
    for source, version in versions.items():
        if _version(source) != version:
            raise TfdynoError(f"{source}: {CHANGED}.")


def _version(source: Source) -> object:
    if isinstance(source, Path):
        return source.exists() and stamp_files([source])
    return isinstance(source, Url) and source.version()


def common_compression(inputs: Sequence[Source]) -> str:
    """The compression that the inputs share, for an output that was given none."""
    # A later pipe may get no data before the first is read to its end.
    later_pipes = [source for source in inputs if isinstance(source, Pipe)][1:]
    kinds = {
        as_output(compression_of(source)): source
        for source in inputs
        if source not in later_pipes and not _is_empty(source)
    }
    if len(kinds) > 1:
        examples = ", ".join(f"{path}: {kind}" for kind, path in kinds.items())
        raise BadRequest(f"the inputs differ in compression ({examples}). Give --compression.")
    return next(iter(kinds), "none")


def _is_empty(source: Source) -> bool:
    if isinstance(source, Path):
        return not source.stat().st_size
    return isinstance(source, Url) and source.version()["size"] == 0


def existing_set(folder: Path, name: str) -> list[Path]:
    """The shards and indexes of the set `name` that are already in `folder`."""
    member = re.compile(rf"{re.escape(name)}\.tfrecord-\d+-of-\d+(\.idx)?")
    return sorted(path for path in folder.iterdir() if member.fullmatch(path.name))
