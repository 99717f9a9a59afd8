"""What a file holds: how many records, how large, and with which features."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfdyno.records import example
from tfdyno.records.damage import DamagedFile
from tfdyno.records.framing import OVERHEAD, Block
from tfdyno.records.reader import Progress, compression_of, read_blocks
from tfdyno.records.streamed import Source
from tfdyno.util.files import JsonObject

_QUANTILES = {"min": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
# Parsing copies a payload, and makes objects that can be many times its size.
_LARGEST_PARSED = 16 << 20
_MOST_FEATURES = 10_000
_IMAGE = re.compile(rb"\xff\xd8\xff|GIF8[79]a|BM....\0\0\0\0|\x89PNG.{20}[\x01-\x08]", re.DOTALL)


def inspect(
    path: Source,
    sample: int,
    max_record_size: int,
    progress: Progress | None = None,
    expected: int | None = None,
) -> JsonObject:
    """A file's summary. Counts and sizes cover all records, and features the first `sample`."""
    sizes: Counter[int] = Counter()
    contents = Sample()
    records, error = 0, None
    try:
        for block in read_blocks(path, max_record_size, progress=progress, expected=expected):
            distinct, counts = np.unique(np.diff(block.bounds) - OVERHEAD, return_counts=True)
            sizes.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
            contents.add(block.slice(0, max(0, sample - records)))
            records += len(block)
    except DamagedFile as damage:
        error = damage.fault
    return {
        "path": str(path),
        "ok": error is None,
        "compression": compression_of(path),
        "records": records,
        "error": error,
        "payload_bytes": sum(size * count for size, count in sizes.items()),
        "sizes": _distribution(sizes),
        "kind": contents.kind,
        "examined": contents.kinds.total(),
        "features": dict(sorted(contents.features.items())),
        "feature_lists": dict(sorted(contents.feature_lists.items())),
    }


def _distribution(sizes: Counter[int]) -> dict[str, int] | None:
    if not sizes:
        return None
    ordered = sorted(sizes)
    seen = np.cumsum([sizes[size] for size in ordered])
    return {name: ordered[np.searchsorted(seen, q * seen[-1])] for name, q in _QUANTILES.items()}


class Sample:
    """The kinds of payload and the features seen so far."""

    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.size = 0
        self.images: Counter[str] = Counter()  # by feature, the values that are images of 8 bits
        self.features: dict[str, JsonObject] = {}
        self.feature_lists: dict[str, JsonObject] = {}

    @property
    def kind(self) -> str | None:
        kinds = set(self.kinds)
        if "SequenceExample" in kinds:
            kinds.discard("Example")  # one without feature lists looks the same
        return "mixed" if len(kinds) > 1 else next(iter(kinds), None)

    def add(self, block: Block) -> None:
        self.size += block.size
        for payload in block.payloads():
            if len(payload) > _LARGEST_PARSED:
                continue
            parsed = example.parse(payload)
            if parsed is None:
                self.kinds["opaque"] += 1
                continue
            self.kinds["SequenceExample" if parsed.HasField("feature_lists") else "Example"] += 1
            for name, feature in example.features_of(parsed).items():
                _observe(self.features, name, [feature])
                if feature.bytes.value and _IMAGE.match(feature.bytes.value[0]):
                    self.images[name] += 1
            for name, steps in example.feature_lists_of(parsed).items():
                _widen(_observe(self.feature_lists, name, steps), "steps", len(steps))


def _observe(known: dict[str, JsonObject], name: str, features: Iterable[Any]) -> JsonObject:
    """Adds one record's values of a feature to that feature's summary, and returns the summary."""
    summary = known.get(name, {"types": [], "records": 0, "length": None})
    if len(known) < _MOST_FEATURES:
        known[name] = summary
    summary["records"] += 1
    for kind, values in map(example.values_of, features):
        summary["types"] = sorted({*summary["types"], kind})
        _widen(summary, "length", len(values))
        for value in values if kind == "bytes" else ():
            _widen(summary, "bytes", len(value))
    return summary


def _widen(summary: JsonObject, key: str, value: int) -> None:
    """Extends the range `summary[key]` to include `value`."""
    low, high = summary.get(key) or (value, value)
    summary[key] = [min(low, value), max(high, value)]
