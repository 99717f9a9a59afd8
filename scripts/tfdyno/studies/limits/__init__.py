"""The limits study: the most that the machine can multiply and move."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.limits.settings import LimitsSettings
from tfdyno.studies.study import (
    CUDA_LIBRARIES,
    STARTUP_AND_FIRST_CALL,
    TENSORFLOW,
    TENSORFLOW_ENVIRONMENTS,
    TENSORFLOW_LIBRARIES,
    TORCH_ENVIRONMENTS,
    Backend,
    Context,
    Need,
    Study,
)
from tfdyno.util.units import format_size

MATMUL, MEMORY, TRANSFER = "matmul", "memory", "transfer"
OPERATION, SUSTAINED = "operation", "sustained"
BLAS, ONE_CORE, ALL_CORES = "numpy", "one_core", "all_cores"
_PRECISIONS = {"cpu": ("float32", "bfloat16"), "gpu": ("float32", "tf32", "float16", "bfloat16")}
_SUSTAINED_PRECISION = {"cpu": "float32", "gpu": "float16"}  # these draw the most power
_METRICS = (
    *STARTUP_AND_FIRST_CALL,
    Metric("matrix_side", ""),
    Metric("pcie_width", "", combine="min"),
    Metric("pcie_most_width", ""),
    Metric("pcie_generation", ""),
    Metric("pcie_most_generation", ""),
    *(Metric(f"{end}_tflops", "TFLOP/s") for end in ("first", "last")),
    *(Metric(f"{end}_clock", "MHz") for end in ("first", "last")),
    Metric("gpu_throttled", "share"),
    Metric("gpu_power_capped", "share"),
    Metric("cpu_throttlings", ""),
)


class Options(TypedDict, total=False):
    seconds: float
    seed: int
    precision: str
    bytes: int
    backend: str  # unless it is TensorFlow


def _cases(settings: LimitsSettings, context: Context) -> list[Case]:
    device, library = context.device, context.backend or "tensorflow"
    if library not in settings.backends:
        return []
    common = Options(seconds=settings.seconds, seed=context.seed)
    if context.backend:
        common["backend"] = context.backend
    # The runner finds the side at which the rate has levelled out.
    product = Case("limits", MATMUL, library, device, "plateau", settings=common)
    cases = [_in_precision(product, precision) for precision in _PRECISIONS[device]]
    moved = common | Options(bytes=settings.size)
    copy = Case("limits", MEMORY, library, device, format_size(settings.size), settings=moved)
    if device == "gpu":
        params = f"backend={context.backend}" * bool(context.backend)
        transfer = replace(copy, workload=TRANSFER, params=params)
        cases += [copy, *(replace(transfer, variant=way) for way in ("upload", "download"))]
    if not context.backend:
        if device == "cpu":
            copies = map(replace(copy, version=2).as_variant, (ONE_CORE, ALL_CORES))
            cases += [cases[0].as_variant(BLAS), *copies]
        tiny = Case("limits", OPERATION, "eager", device, "1", settings=common)
        cases += [tiny, tiny.as_variant("graph")]
    if settings.sustained:
        options = common | Options(seconds=settings.sustained)
        load = replace(product, workload=SUSTAINED, size=f"{settings.sustained}s", settings=options)
        cases.append(replace(_in_precision(load, _SUSTAINED_PRECISION[device]), tentative=True))
    return with_references(cases, _reference)


def _in_precision(case: Case[Options], precision: str) -> Case[Options]:
    params = f"precision={precision}" * (precision != "float32")
    return replace(case, params=params, settings=case.settings | Options(precision=precision))


def _reference(case: Case[Options]) -> Case:
    if case.workload == MATMUL:
        return case.as_variant(case.variant if case.params else BLAS)
    return case.as_variant({ALL_CORES: ONE_CORE, "graph": "eager"}.get(case.variant, ""))


def _needs(settings: LimitsSettings, device: str) -> Iterator[Need]:
    yield Need(f"limits.size {format_size(settings.size)}", memory=2 * settings.size)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=LimitsSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=22,
    runners=dict.fromkeys(("cpu", "gpu"), f"{__name__}.on_tensorflow"),
    environments=TENSORFLOW_ENVIRONMENTS,
    main_libraries=TENSORFLOW,
    libraries=(*TENSORFLOW_LIBRARIES, "numba"),
    packages=("training", "kernels"),
    metrics=_METRICS,
    on_every_gpu=True,
    # TensorFloat-32 is a switch of the whole process.
    process_of=lambda case: "tf32" * (case.settings.get("precision") == "tf32"),
    is_measured_once=lambda case: case.workload == SUSTAINED,
    backends={
        "torch": Backend(
            f"{__name__}.on_torch", TORCH_ENVIRONMENTS, ("torch",), ("numpy", *CUDA_LIBRARIES)
        )
    },
)
