"""`tfdyno split`: divides records among shards."""

from argparse import Namespace
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from tfdyno.cli.record_options import (
    add_allowances,
    add_command,
    add_shuffle,
    allowed_by,
    complete_inputs,
    list_of,
    positive_int,
    size,
    with_notes_shown,
    writing,
)
from tfdyno.cli.terminal import show
from tfdyno.util.text import counted

if TYPE_CHECKING:
    from tfdyno.records.streamed import Source


def add_to(commands: Any) -> None:
    split = add_command(commands, "split", "divide records among shards", _run, output="DIR")
    how = split.add_mutually_exclusive_group(required=True).add_argument
    how("--shards", type=positive_int, metavar="N", help="this many files")
    how("--records", type=positive_int, metavar="N", help="this many records a file")
    how("--size", type=size, metavar="200MB", help="the most a file holds, before compression")
    how("--counts", type=list_of(int), metavar="900,100", help="each file's records")
    how("--fractions", type=list_of(Fraction), metavar=".8,.1,.1", help="each file's share")
    split.add_argument(
        "--assign", choices=("contiguous", "round-robin", "hash"), default="contiguous"
    )
    split.add_argument("--name", help="NAME.tfrecord-00000-of-00010 (default: from the input)")
    split.add_argument("--index", action="store_true", help="write a DALI index beside each file")
    add_shuffle(split)
    add_allowances(split)


def _run(arguments: Namespace) -> int:
    from tfdyno.records import inputs, reshard, tfds_folders
    from tfdyno.records.layout import Layout

    ways = (
        arguments.shards,
        arguments.records,
        arguments.size,
        arguments.counts,
        arguments.fractions,
    )
    layout = Layout(*ways, assign=arguments.assign)
    passes = 2 if layout.needs_total or arguments.shuffle else 1
    found = inputs.find(arguments.inputs, arguments.allow_duplicates)
    if tfds := tfds_folders.choose(found, _obstacle_to_tfds(arguments), allowed_by(arguments)):
        with writing(arguments, with_notes_shown(found).files, passes) as options:
            counts = tfds_folders.split(tfds, arguments.output, layout, options, arguments.index)
        for name, own in counts.items():
            show(f"wrote {counted(sum(own), 'record')} to {counted(len(own), 'file')} of {name}")
        show(f"{arguments.output} is a TFDS folder")
        return 0
    files = complete_inputs(arguments, found)
    name = default_name(files) if arguments.name is None else arguments.name
    with writing(arguments, files, passes) as options:
        written = reshard.split(files, arguments.output, name, layout, options, arguments.index)
    total, first = sum(written.values()), next(iter(written))
    rest = f" and {counted(len(written) - 1, 'more file')}" if len(written) > 1 else ""
    show(f"wrote {counted(total, 'record')} to {first}{rest}")
    return 0


def _obstacle_to_tfds(arguments: Namespace) -> str | None:
    """Why these options cannot give a TFDS folder, or None."""
    if arguments.compression not in (None, "none"):
        return "TFDS cannot read --compression"
    if arguments.name is not None:
        return "--name names only one"
    return "--counts fits only one" if arguments.counts else None


def default_name(files: Sequence["Source"]) -> str:
    from tfdyno.records import shard_sets

    names = {shard_sets.stem(path).lstrip(".") for path in files}
    return (names.pop() if len(names) == 1 else "") or "data"
