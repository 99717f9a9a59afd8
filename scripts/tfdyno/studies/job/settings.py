"""The config's `job`."""

from dataclasses import dataclass
from typing import Annotated

from tfdyno.util.settings import PathText, Range, Seconds, Word, by_preset, setting


@dataclass(frozen=True)
class JobSettings:
    files: list[PathText] | None = setting(None, "your own scripts, notebooks or `.keras` files")
    module: Word | None = setting(None, "a module to run in their place, as with `python -m`")
    arguments: str | None = setting(None, "those of the script, as you would type them")
    python: PathText | None = setting(None, "the Python that runs it; by default tfdyno's own")
    directory: PathText | None = setting(
        None, "where a script's relative paths start; by default the work directory"
    )
    patch: bool = setting(False, "also measure the best fixes together, on the whole script")
    batch_size: Annotated[int, Range(1, 10**6)] = setting(
        32, "of the synthetic input, for a model without a data set"
    )
    seconds: Seconds = by_preset(
        "how long a replicate times each case", smoke=0.3, quick=0.7, full=6
    )
    most_seconds: Annotated[float, Range(0, 10**6)] = by_preset(
        "a script gets no further round that would end later", smoke=120, quick=150, full=1800
    )
