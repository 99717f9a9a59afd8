"""The `limits` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tfdyno.util.settings import GB, MB, Range, Seconds, Size, by_preset, setting


@dataclass(frozen=True)
class LimitsSettings:
    size: Size = by_preset(
        "of the array that is copied; well above the last cache",
        smoke=64 * MB,
        quick=256 * MB,
        full=1 * GB,
    )
    seconds: Seconds = by_preset(
        "how long a replicate repeats each case", smoke=0.05, quick=0.2, full=1
    )
    sustained: Annotated[int, Range(0, 3600)] = by_preset(
        "seconds of unbroken load on each device, once; 0 for none", smoke=0, quick=0, full=60
    )
    backends: list[Literal["tensorflow", "torch"]] = setting(
        ["tensorflow"], "`tensorflow`, or `torch` for a machine that lacks it"
    )
