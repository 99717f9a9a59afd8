"""The answers of `verify` and `inspect`, as lines for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from tfdyno.cli.terminal import counted
from tfdyno.records.verification import Verdict


def verdicts(results: Sequence[Verdict]) -> Iterator[str]:
    for verdict in results:
        if verdict.ok:
            yield f"ok   {verdict.path}: {_contents(verdict.records, verdict.compression)}"
        else:
            yield f"BAD  {verdict.path}: {verdict.error}"
    if len(results) > 1:
        good = [verdict.records for verdict in results if verdict.ok]
        records = counted(sum(good), "record")
        yield f"{len(good):,} of {len(results):,} files are intact, with {records}"


def summaries(results: Sequence[dict[str, Any]]) -> Iterator[str]:
    for summary in results:
        yield f"{summary['path']}: {_contents(summary['records'], summary['compression'])}"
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


def _contents(records: int, compression: str | None) -> str:
    return (
        f"{counted(records, 'record')}, {'uncompressed' if compression == 'none' else compression}"
    )


def _feature(feature: dict[str, Any], examined: int) -> str:
    parts = [" or ".join(feature["types"]) or "empty"]
    for key, words in (("steps", "{} steps"), ("length", "length {}"), ("bytes", "{} bytes each")):
        if bounds := feature.get(key):
            parts.append(words.format(" to ".join(f"{n:,}" for n in dict.fromkeys(bounds))))
    if feature["records"] < examined:
        parts.append(f"in {feature['records']:,} of {examined:,} records")
    return ", ".join(parts)
