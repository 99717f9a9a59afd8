"""The `pipeline` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tfdyno.util.settings import (
    Count,
    FileCount,
    Function,
    Items,
    PathText,
    Range,
    Seconds,
    by_preset,
    setting,
)


@dataclass(frozen=True)
class PipelineSettings:
    rows: list[Annotated[int, Range(2, 10**8)]] = by_preset(
        "numbers of rows that a function is mapped over",
        smoke=[10],
        quick=[1000],
        full=[100, 1000],
    )
    records: Count = by_preset("how many records are read", smoke=500, quick=10_000, full=60_000)
    shards: list[FileCount] = by_preset(
        "shard counts to try besides 10, with `all_variants`",
        smoke=[1],
        quick=[1, 100],
        full=[1, 4, 100, 1000],
    )
    models: list[Literal["cnn", "mlp"]] = by_preset(
        "whose training step the input is compared with: `cnn`, `mlp`",
        smoke=["mlp"],
        quick=["mlp"],
        full=["cnn", "mlp"],
    )
    all_variants: bool = by_preset(
        "also the other thread counts, layouts and shuffles; your own work always gets them",
        smoke=True,
        quick=False,
        full=True,
    )
    seconds: Seconds = by_preset(
        "how long a replicate repeats each case",
        smoke=0.02,
        quick=0.2,
        full=0.6,
    )
    function: Function | None = setting(None, "your own map function, as `file.py:function`")
    input: Literal["float32", "uint8", "pairs", "files"] = setting(
        "float32",
        "what that function takes: a `float32` or `uint8` tensor, `pairs` of image and label, "
        "or the records of your `files`",
    )
    input_shape: Annotated[list[Count], Items(may_repeat=True)] | None = setting(
        None, "of one such tensor or image. `float32` needs it; otherwise it is `[28, 28, 1]`"
    )
    files: PathText | None = setting(None, "a glob or folder of your own TFRecords")
