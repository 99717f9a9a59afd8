"""What a pipeline must know of some record files: their splits, and their features' types.

The types come from TFDS's features.json where that tells them, and otherwise from the records.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tfdyno.records import completeness, snappy
from tfdyno.records.features import Feature, stated_in
from tfdyno.records.inputs import Inputs
from tfdyno.records.inspection import Sample
from tfdyno.records.metadata import expected_counts, splits_in
from tfdyno.records.reader import compression_of, open_input, read_blocks
from tfdyno.records.remote import Location, located
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.files import JsonObject
from tfdyno.util.split_names import TRAIN

SAMPLE, _SAMPLE_BYTES, _FILES_SAMPLED = 20_000, 256 << 20, 64
_OTHER = "other"  # the split of files that name none, beside those of train
_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


@dataclass
class Contents:
    files: dict[str, list[tuple[str, str]]]  # by split, each with TensorFlow's compression_type
    counts: dict[str, int]  # of records by split, if the metadata has them all
    record_size: int = 0  # on average
    features: list[Feature] = field(default_factory=list)
    feature_lists: list[Feature] = field(default_factory=list)  # with the shape of one step
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # a sentence for each such feature

    @property
    def is_examples(self) -> bool:
        return bool(self.features or self.feature_lists)


def describe(inputs: Inputs, max_record_size: int, sample: int | None = None) -> Contents:
    """`sample` is the number of records to examine in each file."""
    files = located(inputs.files)
    if len(files) < len(inputs.files):
        raise BadRequest("TensorFlow's code cannot read a pipe again. Save the records in a file.")
    completeness.refuse_gaps(inputs)
    stated, expected = cache(splits_in), expected_counts(files)
    by_split: dict[str, list[Location]] = {}
    for path in files:
        name, _ = completeness.split_of(path, stated(path.parent))
        by_split.setdefault(name, []).append(path)
    if unnamed := by_split.pop("", None):
        by_split[_OTHER if TRAIN in by_split else TRAIN] = unnamed
    by_split = dict(sorted(by_split.items(), key=lambda pair: pair[0] != TRAIN))
    contents = Contents(
        {split: list(map(_for_tensorflow, own)) for split, own in by_split.items()},
        {split: sum(expected[path] for path in own) for split, own in by_split.items()}
        if set(files) <= expected.keys()
        else {},
    )
    folders = {path.parent for path in files}
    known = stated_in(folders.pop()) if len(folders) == 1 else {}
    is_known = bool(known) and all(known.values())
    each, is_bounded = 64 if is_known else sample, bool(is_known) or sample is None
    seen, is_whole = _examine(list(by_split.values()), max_record_size, each, is_bounded)
    contents.record_size = seen.size // max(seen.kinds.total(), 1)
    if is_known:
        contents.features = list(filter(None, known.values()))
    elif seen.kind in ("Example", "SequenceExample", None):
        _infer(contents, seen, known, is_whole)
    return contents


def _for_tensorflow(path: Location) -> tuple[str, str]:
    compression = compression_of(path)
    if compression == "snappy":
        with open_input(path) as file:
            if snappy.is_from_hadoop(file):
                raise TfdynoError(
                    f"TensorFlow cannot read {path}, which is in Hadoop's Snappy. "
                    "Write it anew with `tfdyno split` or `tfdyno merge`."
                )
    name = os.path.abspath(path) if isinstance(path, Path) else str(path)  # noqa: PTH100
    return name, "" if compression == "none" else compression.upper()


def _examine(
    splits: Sequence[Sequence[Location]], max_record_size: int, each: int | None, is_bounded: bool
) -> tuple[Sample, bool]:
    """The first records of some files of every split, and whether those are all there are."""
    steps = [-(-len(files) // _FILES_SAMPLED) if is_bounded else 1 for files in splits]
    chosen = [path for files, step in zip(splits, steps, strict=True) for path in files[::step]]
    seen, is_whole = Sample(), max(steps) == 1
    for path in chosen:
        left, last_byte = (
            each or -(-SAMPLE // len(chosen)),
            seen.size + _SAMPLE_BYTES // len(chosen),
        )
        with closing(read_blocks(path, max_record_size)) as blocks:
            for block in blocks:
                seen.add(block.slice(0, left))
                left -= len(block)
                if left < 0 or (is_bounded and seen.size > last_byte):
                    is_whole = False
                    break
    return seen, is_whole


def _infer(
    contents: Contents, seen: Sample, known: dict[str, Feature | None], is_whole: bool
) -> None:
    examined = seen.kinds.total()
    if not is_whole:
        contents.notes.append(
            f"These fit the {examined:,} records examined. For more, raise inspect's --sample."
        )
    for summaries, features in (
        (seen.features, contents.features),
        (seen.feature_lists, contents.feature_lists),
    ):
        for name, summary in sorted(summaries.items()):
            types = set(summary["types"]) - {"empty"}
            if len(types) > 1:
                kinds = " and ".join(sorted(types))
                contents.left_out.append(f"{name} is left out: it is {kinds}.")
            elif features is contents.feature_lists:
                features.append(Feature(name, _dtype(types), _shape(summary)))
            elif stated := known.get(name):
                features.append(stated)
            elif seen.images[name] == examined and _shape(summary) == ():
                features.append(Feature.image(name))
            else:
                is_optional = summary["records"] < examined
                features.append(
                    Feature(name, _dtype(types), _shape(summary), is_optional=is_optional)
                )


def _dtype(types: set[str]) -> str:
    return _DTYPES[next(iter(types), "bytes")]


def _shape(summary: JsonObject) -> tuple[int | None, ...]:
    least, most = summary["length"] or (0, 0)
    return (None,) if least != most or not most else (most,) * (most > 1)
