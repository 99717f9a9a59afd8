"""The `kernel` section of the config."""

from dataclasses import dataclass
from typing import Annotated

from tfdyno.util.settings import Range, Seconds, by_preset


@dataclass(frozen=True)
class KernelSettings:
    sizes: list[Annotated[int, Range(3, 10**6)]] = by_preset(
        "sides of the square float32 images",
        smoke=[256],
        quick=[256, 2048],
        full=[256, 512, 1024, 2048, 4096, 10_000],
    )
    digits: Annotated[int, Range(0, 65_535)] = by_preset(
        "28×28 uint8 images in the batch; 0 for no batch", smoke=100, quick=60_000, full=60_000
    )
    all_variants: bool = by_preset(
        "also OpenCV, and those that only show how the tuned kernel came about",
        smoke=True,
        quick=False,
        full=True,
    )
    seconds: Seconds = by_preset(
        "how long a replicate repeats each case", smoke=0.02, quick=0.15, full=0.4
    )
