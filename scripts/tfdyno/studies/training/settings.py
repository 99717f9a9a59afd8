"""The `training` section of the config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tfdyno.util.settings import Function, Items, Range, Seconds, by_preset, setting

Model = Literal[
    "cnn", "mlp", "transformer", "resnet", "resnet50",
    "cnn@gpu", "mlp@gpu", "transformer@gpu", "resnet@gpu", "resnet50@gpu",
]  # fmt: skip
Backend = Literal["tensorflow", "jax", "torch"]
Mode = Literal["eager", "graph", "xla", "eager@gpu", "graph@gpu", "xla@gpu"]


@dataclass(frozen=True)
class TrainingSettings:
    models: list[Model | Function] = by_preset(
        "`cnn`, `mlp`, `transformer`, `resnet`, `resnet50`, or your own as `file.py:function`; "
        "`resnet@gpu` is on GPUs only",
        smoke=["cnn"],
        quick=["cnn", "transformer", "resnet@gpu", "resnet50@gpu"],
        full=["cnn", "mlp", "transformer", "resnet@gpu", "resnet50@gpu"],
    )
    modes: list[Mode] = by_preset(
        "`eager`, `graph`, `xla`; also with `@gpu`",
        smoke=["eager", "graph"],
        quick=["eager", "graph", "xla@gpu"],
        full=["eager", "graph", "xla"],
    )
    epochs: Annotated[int, Range(2, 10_000)] = by_preset(
        "2 or more; the accuracy is taken after each", smoke=2, quick=2, full=2
    )
    steps: Annotated[int, Range(1, 10**8)] | Literal["all"] = by_preset(
        "steps an epoch at the first batch size, or `all` for the whole training split",
        smoke=4,
        quick=32,
        full=32,
    )
    batch_size: list[Annotated[int, Range(1, 10**7)]] = by_preset(
        "the first values of this and the next two go together; each further one is tried alone",
        smoke=[128],
        quick=[128],
        full=[128, 32, 512],
    )
    steps_per_execution: list[Annotated[int, Range(1, 10**6)]] = by_preset(
        "one or more; eager mode always has 1", smoke=[1], quick=[1], full=[1, 16]
    )
    precision: list[Literal["float32", "mixed_float16", "mixed_bfloat16"]] = by_preset(
        "`float32`, `mixed_float16`, `mixed_bfloat16`; the CPU always has `float32`",
        smoke=["float32"],
        quick=["float32"],
        full=["float32", "mixed_float16"],
    )
    all_variants: bool = by_preset(
        "also the transformer in eager mode, where other models show what that mode costs",
        smoke=True,
        quick=False,
        full=True,
    )
    seconds: Seconds = by_preset(
        "a replicate trains on after the last epoch, until it has timed this long",
        smoke=0.02,
        quick=0.5,
        full=1,
    )
    tuning: Annotated[list[Literal["onednn", "threads", "precision"]], Items(least=0)] = by_preset(
        "what is tried against the defaults: `onednn`, `threads`, `precision`; `[]` for nothing",
        smoke=[],
        quick=["onednn", "threads", "precision"],
        full=["onednn", "threads", "precision"],
    )
    target_accuracy: Annotated[float, Range(0, 1)] = setting(
        0.9, "the report gives the time to reach it"
    )
    classic: bool = by_preset(
        "add the 12-epoch experiment, which needs all of MNIST", smoke=False, quick=False, full=True
    )
    backends: list[Backend] = by_preset(
        "Keras's back ends: `tensorflow`, `jax`, `torch`",
        smoke=["tensorflow"],
        quick=["tensorflow"],
        full=["tensorflow", "jax", "torch"],
    )
    resnet50_batch: Annotated[int, Range(1, 10**4)] = setting(
        64, "`resnet50` takes this in place of any larger `batch_size`"
    )
