"""Further facts of a case: its input's shape and time, its arithmetic, and the GPU's readings."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tfdyno.datasets.manifest import Manifest
from tfdyno.machine import gpus
from tfdyno.machine.gpu_meter import GpuMeter
from tfdyno.measure import lifetime
from tfdyno.measure.cache import cached
from tfdyno.measure.cases import Case, Note
from tfdyno.measure.timing import time_call
from tfdyno.studies.training import ARITHMETIC, IMAGENET, MNIST, RESNET50
from tfdyno.training import arithmetic, backends
from tfdyno.training.backends.base import Feed
from tfdyno.training.examples import PREFETCHED

_BATCHES_TIMED = 32
BACKEND = backends.current()


def shape_and_classes(case: Case, data: Path | None) -> tuple[tuple[int, ...], int]:
    if case.workload == RESNET50:
        return IMAGENET
    return (tuple((found := Manifest.load(data)).shape), found.classes) if data else MNIST


def seconds_for_a_batch(feed: Feed) -> float:
    """The time that the input alone takes to make a batch."""
    lifetime.keep(batches := iter(feed))

    def draw(count: int) -> None:
        for _ in islice(batches, count):
            pass

    draw(2 * PREFETCHED)
    return time_call(lambda: draw(_BATCHES_TIMED)) / _BATCHES_TIMED


def arithmetic_of(
    case: Case, model: Any, shape: Sequence[int], trains: bool = True
) -> tuple[dict[str, list[float]], list[Note]]:
    """The counts of a step, and a note of the precision that the hardware used for most of it."""
    key = [case.settings.get(name) for name in ("model", "batch_size", "precision")]
    counted = cached(
        [ARITHMETIC, *key],
        lambda: arithmetic.of_a_step(model, shape, case.settings["batch_size"], trains),
    )
    if not counted:
        return {}, []
    work = arithmetic.Work(*counted)
    is_tf32 = (
        (case.device, work.dtype) == ("gpu", "float32")
        and gpus.capability() >= gpus.FIRST_WITH_TF32
        and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
        and BACKEND.allows_tf32(work.is_convolutional)
    )
    counts = {"step_flops": [float(work.operations)], "step_bytes": [float(work.least_bytes)]}
    return counts, [Note(ARITHMETIC, name="tf32" if is_tf32 else work.dtype)]


def of_the_gpu(model: Any, feed: Feed, device: str, calls: int) -> dict[str, list[float]]:
    """The GPU's memory, load and energy for an epoch of `calls` calls.

    They come from further steps in one long turn, since readings during slices would include other
    cases' work.
    """
    train_for, readings = BACKEND.trainer(model, feed), {}
    if peak := BACKEND.peak_memory_of(lambda: train_for(0), device):
        readings["peak_gpu_memory"] = [float(peak)]
    meter = GpuMeter.find()
    return readings | (meter.read(lambda seconds: train_for(seconds) / calls) if meter else {})
