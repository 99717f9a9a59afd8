"""The kernel study: ways to write `smooth`, beside a plain copy of the same bytes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.kernel.settings import KernelSettings
from tfdyno.studies.study import CUDA_LIBRARIES, STARTUP_AND_FIRST_CALL, Context, Need, Study

_VARIANTS = {
    "cpu": ("numpy", "serial", "stencil", "guvectorize", "opencv", "baseline", "tuned"),
    "gpu": ("baseline", "resident", "coalesced", "shared", "cupy", "host", "tuned"),
}
_MAIN_VARIANTS = ("baseline", "resident", "host", "tuned")
TRANSFERRING = ("baseline", "host")  # the GPU variants that move their data there and back
_DIGIT = [28, 28]
_METRICS = (
    *STARTUP_AND_FIRST_CALL,
    Metric("device_seconds", "s", "device"),
    Metric("call_seconds", "s", "call"),
)


class Options(TypedDict, total=False):
    shape: list[int]
    dtype: str
    seconds: float
    seed: int
    pinned: bool
    threads: int


def _cases(settings: KernelSettings, context: Context) -> list[Case]:
    problems = [([side, side], "float32") for side in settings.sizes]
    problems += [([settings.digits, *_DIGIT], "uint8")] if settings.digits else []
    device = context.device
    cases: list[Case] = []
    for shape, dtype in problems:
        options = Options(shape=shape, dtype=dtype, seconds=settings.seconds, seed=context.seed)
        size = "x".join(map(str, shape))
        copy = Case("kernel", "smooth", "copy", device, size, settings=options)
        for name in (n for n in _VARIANTS[device] if settings.all_variants or n in _MAIN_VARIANTS):
            ceiling = _both_ways(copy) if device == "gpu" and name in TRANSFERRING else copy
            cases.append(replace(copy, variant=name, ceiling=ceiling.key))
        cases.append(copy)
        if device == "gpu":
            cases += _transfers(copy) if settings.all_variants else [_both_ways(copy)]
        elif settings.all_variants and shape == [max(settings.sizes)] * 2:
            cases += _thread_counts(copy, context.cores)
    cases = [replace(c, version=2) if device == "gpu" or c.variant == "tuned" else c for c in cases]
    return with_references(cases, lambda case: case.as_variant("baseline"))


def _both_ways(copy: Case[Options]) -> Case:
    """The case that uploads and downloads at once: the ceiling of the variants that transfer."""
    pinned = copy.settings | {"pinned": True}
    return replace(
        copy, workload="transfer", variant="both", params="memory=pinned", settings=pinned
    )


def _transfers(copy: Case[Options]) -> Iterator[Case]:
    for direction in ("upload", "download"):
        transfer = replace(copy, workload="transfer", variant=direction)
        yield transfer
        yield replace(transfer, params="memory=pinned", settings=copy.settings | {"pinned": True})
    yield _both_ways(copy)


def _thread_counts(copy: Case[Options], cores: int) -> Iterator[Case]:
    """The tuned kernel with 1, 2, 4... threads, up to but not including `cores`."""
    for threads in (1 << power for power in range((cores - 1).bit_length())):
        options = copy.settings | {"threads": threads}
        yield replace(
            copy, variant="tuned", params=f"threads={threads}", settings=options, ceiling=copy.key
        )


def _needs(settings: KernelSettings, device: str) -> Iterator[Need]:
    for side in settings.sizes:  # the input, the output and the reference's answer
        yield Need(f"kernel.sizes {side:,}", memory=3 * 4 * side**2)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=KernelSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=26,
    runners={"cpu": f"{__name__}.on_cpu", "gpu": f"{__name__}.on_gpu"},
    environments={"cpu": "numba", "gpu": "numba-cuda"},
    main_libraries=("numba",),
    libraries=("numpy", "llvmlite", "opencv-python*", "numba-cuda", "cupy*", *CUDA_LIBRARIES),
    packages=("kernels",),
    metrics=_METRICS,
    group_of=lambda case: case.size,
)
