"""The `records` section of the config."""

from dataclasses import dataclass

from tfdyno.util.settings import MB, Count, Seconds, Size, by_preset


@dataclass(frozen=True)
class RecordsSettings:
    size: Size = by_preset(
        "of the file that is split; it needs twice this on disk and in free memory",
        smoke=2 * MB,
        quick=50 * MB,
        full=500 * MB,
    )
    gzip_size: Size = by_preset(
        "of the file that is split into gzip shards", smoke=MB, quick=10 * MB, full=50 * MB
    )
    examples: Count = by_preset(
        "how many Examples are created", smoke=1000, quick=60_000, full=60_000
    )
    all_variants: bool = by_preset(
        "also the other recipes, gzip, and creating Examples", smoke=True, quick=False, full=True
    )
    seconds: Seconds = by_preset(
        "a replicate repeats each case until it has taken this long", smoke=0.05, quick=0.2, full=1
    )
