"""The `disk` section of the config."""

from dataclasses import dataclass

from tfdyno.util.settings import GB, MB, PathText, Seconds, Size, by_preset, setting


@dataclass(frozen=True)
class DiskSettings:
    folder: PathText | None = setting(
        None, "on the disk to measure, in place of the work directory. Its own files are read too"
    )
    size: Size = by_preset(
        "of the shards that are written and read", smoke=8 * MB, quick=256 * MB, full=2 * GB
    )
    file_size: Size = setting(100_000, "of each small file, such as a photo")
    seconds: Seconds = by_preset(
        "how long a replicate repeats each case", smoke=0.03, quick=0.2, full=1
    )
