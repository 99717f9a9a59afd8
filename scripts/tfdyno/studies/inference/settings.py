"""The `inference` section of the config."""

from dataclasses import dataclass
from typing import Annotated

from tfdyno.studies.training.settings import Model
from tfdyno.util.settings import Function, Range, Seconds, by_preset


@dataclass(frozen=True)
class InferenceSettings:
    models: list[Model | Function] = by_preset(
        "as in `training.models`",
        smoke=["mlp"],
        quick=["cnn"],
        full=["cnn", "mlp", "transformer", "resnet50@gpu"],
    )
    batch_size: Annotated[int, Range(2, 10**6)] = by_preset(
        "of the batches that are timed beside one example", smoke=8, quick=64, full=64
    )
    calls: Annotated[int, Range(1, 10**6)] = by_preset(
        "the fewest that are timed of one example; a 99th percentile needs 100",
        smoke=3,
        quick=100,
        full=200,
    )
    seconds: Seconds = by_preset(
        "how long a replicate repeats each case", smoke=0.02, quick=0.2, full=0.4
    )
