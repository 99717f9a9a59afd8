"""The output folder of `pack`, which appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path

from tfdyno.datasets import tfds_metadata
from tfdyno.datasets.pack.examples import Examples
from tfdyno.datasets.pack.request import Bad, Request
from tfdyno.datasets.pack.splitting import SPLITS
from tfdyno.records.assignment import write_by_count, write_by_size
from tfdyno.records.buckets import pieces
from tfdyno.records.features import TFDS_FEATURES, stated_in
from tfdyno.records.framing import Block
from tfdyno.records.layout import Layout
from tfdyno.records.metadata import TFDS_INFO
from tfdyno.records.replacing import check_outputs
from tfdyno.records.reshard import existing_set
from tfdyno.records.writer import ShardWriter
from tfdyno.util import staging
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import read_state, write_text
from tfdyno.util.text import escaped

# One name, whatever the source is called, so that a copy of the source gives the same files.
NAME = "data"
SKIPPED = "skipped.txt"
_DESCRIPTION = "Written by tfdyno pack."  # by which --force knows its own
_HELD_BYTES = 4 << 20


@contextmanager
def new_folder(output: Path, request: Request) -> Iterator[tuple[Path, Path]]:
    """Yields a folder for the output's files, and one for temporary files."""
    is_new = not os.path.lexists(output)
    if not is_new and not output.is_dir():
        raise BadRequest(f"{output} exists and is not a folder. Choose another output.")
    place, name = (output.parent, output.name) if is_new else (output, TFDS_INFO)
    with staging.staging_folder(place, name) as scratch:
        replaced = {} if is_new else _replaceable(output, request)
        (staged := scratch / "output").mkdir()
        (temporary := scratch / "temporary").mkdir()
        yield staged, temporary
        temporary.rmdir()
        if is_new:
            staging.publish({staged: output})
            return
        # The metadata comes last, so that TFDS never opens a part.
        files = sorted(staged.iterdir(), key=lambda path: path.name == TFDS_INFO)
        moves = {path.replace(scratch / path.name): output / path.name for path in files}
        staged.rmdir()
        staging.require_unchanged(replaced, moves.values())
        staging.publish(moves, list(replaced))


def _replaceable(output: Path, request: Request) -> staging.Snapshot:
    """The files of an earlier `pack` in the output folder. Any others stay as they are."""
    if not request.force and any(not path.name.startswith(".") for path in output.iterdir()):
        raise BadRequest(
            f"{output} exists and is not empty. Choose another output, or add --force to replace "
            "what pack wrote there."
        )
    is_ours = read_state(output / TFDS_INFO, dict).get("description") == _DESCRIPTION
    labels = [f.names_file for f in stated_in(output).values() if f and f.classes]
    files = [output / name for name in (TFDS_INFO, TFDS_FEATURES, SKIPPED, *labels)]
    files += (path for split in SPLITS for path in existing_set(output, f"{NAME}-{split}"))
    for path in () if is_ours else filter(os.path.lexists, files):
        raise BadRequest(f"{path} was not written by pack, so it stays. Choose another output.")
    return check_outputs(files, [request.source], force=True)


def write(
    examples: Examples, bad: list[Bad], request: Request, folder: Path
) -> dict[str, dict[Path, int]]:
    """Writes all files. Returns the number of records in each shard of each split."""
    totals = {split: int(total) for split, total in enumerate(examples.counts.sum(axis=1)) if total}
    writers = {}
    with ExitStack() as stack:
        advance = stack.enter_context(request.bar("writing", sum(totals.values())))
        for split in totals:
            (folder / SPLITS[split]).mkdir()
            writers[split] = stack.enter_context(ShardWriter(folder / SPLITS[split], "none"))
        blocks = examples.blocks
        for block, keys in pieces(blocks, lambda k: k, _HELD_BYTES) if len(totals) > 1 else blocks:
            writer = writers[split := int(keys[0])]
            if request.shards:
                _fill_evenly(block, request.shards, totals[split], writer)
            else:
                write_by_size([block], request.size, writer)
            advance(len(block))
    shards = {}
    for split, writer in writers.items():
        names = writer.final_names(f"{NAME}-{SPLITS[split]}").items()
        files = [path.replace(folder / name) for path, name in names]
        shards[SPLITS[split]] = dict(zip(files, writer.counts, strict=True))
        writer.folder.rmdir()
    tfds_metadata.write(folder, NAME, _DESCRIPTION, examples.features, shards)
    if bad:
        write_text(folder / SKIPPED, "".join(f"{escaped(p)}\t{escaped(why)}\n" for p, why in bad))
    return shards


def _fill_evenly(block: Block, shards: int, total: int, writer: ShardWriter) -> None:
    """Goes on where the writer stands. No shard stays empty, since TFDS would refuse that."""
    counts = Layout(min(shards, total)).counts_for(total)
    room = [count - had for count, had in zip_longest(counts, writer.counts, fillvalue=0)]
    first = next(shard for shard, left in enumerate(room) if left)
    write_by_count([block], room[first:], writer, first)
