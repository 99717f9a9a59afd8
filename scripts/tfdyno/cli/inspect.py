"""`tfdyno inspect`: shows the counts, sizes and features of record files."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from tfdyno.cli.record_options import (
    EACH_FILE,
    add_command,
    count_and_compression,
    note,
    positive_int,
    with_notes_shown,
)
from tfdyno.cli.terminal import progress_bar, show
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import JsonObject
from tfdyno.util.text import counted


def add_to(commands: Any) -> None:
    inspect = add_command(
        commands, "inspect", "show counts, sizes and features", _run, json=EACH_FILE
    )
    inspect.add_argument(
        "--sample",
        type=positive_int,
        metavar="N",
        help="records of each file whose features are read (default: 1000, or more with --code)",
    )
    inspect.add_argument(
        "--code", action="store_true", help="print the TensorFlow code that reads the files"
    )


def _run(arguments: Namespace) -> int:
    from tfdyno.records import inputs, inspection, metadata

    if arguments.code:
        return _print_code(arguments)
    files = with_notes_shown(inputs.find(arguments.inputs)).files
    expected, limit = metadata.expected_counts(files), arguments.max_record_size
    with progress_bar(files) as progress:
        summaries = [
            inspection.inspect(path, arguments.sample or 1000, limit, progress, expected.get(path))
            for path in files
        ]
    if arguments.json:
        print(json.dumps(summaries, indent=1))
    else:
        show(*_summaries(summaries))
    return 0 if all(summary["ok"] for summary in summaries) else 1


def _print_code(arguments: Namespace) -> int:
    from tfdyno.records import contents, inputs, pipeline_code

    if arguments.json:
        raise BadRequest("--code prints Python, and --json prints JSON. Give one of them.")
    found = inputs.find(arguments.inputs)
    note(*found.notes)
    described = contents.describe(found, arguments.max_record_size, arguments.sample)
    print(pipeline_code.program(described), end="")
    return 0


def _summaries(results: Sequence[JsonObject]) -> Iterator[str]:
    for summary in results:
        contents = count_and_compression(summary["records"], summary["compression"])
        yield f"{summary['path']}: {contents}"
        if summary["error"]:
            yield f"  BAD: {summary['error']}"
        if summary["sizes"]:
            sizes = ", ".join(f"{name} {size:,}" for name, size in summary["sizes"].items())
            yield f"  payload bytes: {summary['payload_bytes']:,} in all; {sizes}"
        if summary["kind"]:
            yield f"  content: {summary['kind']}, going by {counted(summary['examined'], 'record')}"
        features = [*summary["features"].items(), *summary["feature_lists"].items()]
        width = max((len(name) for name, _ in features), default=0)
        for name, feature in features:
            yield f"    {name:<{min(width, 40)}}  {_feature(feature, summary['examined'])}"
    if len(results) > 1:
        yield f"{counted(sum(s['records'] for s in results), 'record')} in {len(results):,} files"


def _feature(feature: JsonObject, examined: int) -> str:
    parts = [" or ".join(feature["types"]) or "empty"]
    for key, words in (("steps", "{} steps"), ("length", "length {}"), ("bytes", "{} bytes each")):
        if bounds := feature.get(key):
            parts.append(words.format(" to ".join(f"{n:,}" for n in dict.fromkeys(bounds))))
    if feature["records"] < examined:
        parts.append(f"in {feature['records']:,} of {examined:,} records")
    return ", ".join(parts)
