"""`tfdyno pack`: turns a folder of images or a table into shards."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, fields
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.cli.record_options import (
    list_of,
    non_negative_int,
    not_written,
    note,
    output_path,
    positive_int,
    shorten_start_and_exit,
    size,
)
from tfdyno.cli.terminal import counting_bar, show
from tfdyno.util.errors import BadRequest
from tfdyno.util.text import aligned, counted, first_few

if TYPE_CHECKING:
    from tfdyno.datasets.pack.packing import Packed
    from tfdyno.datasets.pack.request import Remarks
    from tfdyno.records.features import Feature

_MOST_CLASSES_SHOWN, _MOST_FEATURES_SHOWN = 200, 40


def add_to(commands: Any) -> None:
    summary = "turn a folder of images, or a table, into shuffled shards"
    pack = commands.add_parser("pack", help=summary, description=summary)
    option = pack.add_argument
    option(
        "source",
        metavar="SOURCE",
        help="a folder with a folder for each class, or a CSV, TSV, Parquet or JSON Lines file",
    )
    option("--output", type=output_path, required=True, metavar="FOLDER")
    how = pack.add_mutually_exclusive_group().add_argument
    how("--shards", type=positive_int, metavar="N", help="this many files a split")
    how("--size", type=size, default="128MB", help="the most a file holds (default: 128MB)")
    option(
        "--fractions",
        type=list_of(Fraction),
        metavar=".8,.1,.1",
        help="each class's shares for train, validation and test (default: all train)",
    )
    option("--label", metavar="COLUMN", help="the table's column of classes, or of the target")
    option("--image", metavar="COLUMN", help="the table's column of image files")
    option("--resize", type=positive_int, metavar="SIDE", help="shrink the shorter side to this")
    option("--skip-bad", action="store_true", help="leave bad examples out, and list them")
    option("--seed", type=non_negative_int, default=0, metavar="N", help="default: 0")
    option("--force", action="store_true", help="replace what pack wrote there before")
    option("--json", action="store_true", help="print the counts as one object")
    pack.set_defaults(handler=_run)


def _run(arguments: Namespace) -> int:
    shorten_start_and_exit()
    from tfdyno.datasets.pack import packing
    from tfdyno.datasets.pack.request import BadExamples, Remarks, Request

    if not arguments.source or "://" in arguments.source:
        raise BadRequest("pack needs a folder or a table on this machine. Give its path.")
    source = Path(arguments.source)
    given = {f.name: getattr(arguments, f.name) for f in fields(Request) if f.name in arguments}
    given["source"] = source.expanduser() if arguments.source.startswith("~/") else source
    remarks = Remarks()
    try:
        packed = packing.pack(Request(**given, bar=counting_bar), arguments.output, remarks)
    except BadExamples as error:
        show(*(f"{path}: {cause}" for path, cause in error.bad), file=sys.stderr)
        if arguments.json:
            print(json.dumps({"bad": [bad._asdict() for bad in error.bad]}, indent=1))
        raise
    except OSError as error:
        raise not_written(arguments.output, error) from None
    finally:
        note(*remarks.notes)
    if arguments.json:
        print(json.dumps(_as_json(packed, remarks), indent=1))
    else:
        show(*_counts(packed), "", *_summary(packed, remarks, arguments.output))
    return 0


def _as_json(packed: "Packed", remarks: "Remarks") -> dict[str, object]:
    return {
        "splits": {name: asdict(split) for name, split in packed.splits.items()},
        "classes": packed.class_names,
        "features": {feature.name: _type_of(feature) for feature in packed.features},
        "converted": dict(sorted(remarks.converted.items())),
        "passed_over": len(remarks.passed_over),
        "bad": [bad._asdict() for bad in remarks.bad],
        "notes": remarks.notes,
    }


def _counts(packed: "Packed") -> Iterator[str]:
    splits = packed.splits.values()
    rows = [[name, *(split.classes[name] for split in splits)] for name in packed.class_names]
    rows = [row for row in rows if any(row[1:])]
    if len(rows) > _MOST_CLASSES_SHOWN:
        rows[_MOST_CLASSES_SHOWN:] = [["(the others: see --json)", *("" for _ in splits)]]
    rows.append(["all" if rows else "examples", *(split.examples for split in splits)])
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    yield from aligned([["class" if rows[1:] else "", *packed.splits], *cells])


def _summary(packed: "Packed", remarks: "Remarks", output: Path) -> Iterator[str]:
    from tfdyno.datasets.pack.output import SKIPPED

    features = [f"{feature.name} ({_type_of(feature)})" for feature in packed.features]
    yield f"features: {first_few(features, _MOST_FEATURES_SHOWN)}"
    if gaps := [feature.name for feature in packed.features if feature.is_optional]:
        yield f"an empty cell in {first_few(gaps)} is left out, and read back as the least int64"
    if remarks.converted:
        reasons = ", ".join(f"{count:,} {why}" for why, count in remarks.converted.most_common())
        yield f"converted {counted(remarks.converted.total(), 'image')}: {reasons}"
    if litter := remarks.passed_over:
        yield f"passed over {len(litter):,} other files or folders: {first_few(litter, 3)}"
    if remarks.bad:
        yield f"skipped {counted(len(remarks.bad), 'bad example')}: see {output / SKIPPED}"
    examples, shards, written = (
        sum(getattr(split, key) for split in packed.splits.values())
        for key in ("examples", "shards", "bytes")
    )
    yield (
        f"wrote {counted(examples, 'example')} to {counted(shards, 'shard')} in {output}, "
        f"{written / 1e6:,.1f} MB"
    )


def _type_of(feature: "Feature") -> str:
    if feature.encoding == "image":
        return "JPEG or PNG"
    if feature.classes:
        return f"{feature.classes:,} classes" if feature.classes > 1 else "1 class"
    lists = "".join(f"[{length or ''}]" for length in feature.shape)
    return feature.dtype + lists + (f", {feature.description}" if feature.description else "")
