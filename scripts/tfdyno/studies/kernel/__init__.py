"""The kernel study: `smooth` on float32 images, beside a plain copy of the same bytes."""

from dataclasses import replace
from typing import Any

from tfdyno.measure.format import Case
from tfdyno.measure.study import Study


def _cases(settings: dict[str, Any], device: str) -> list[Case]:
    cases = []
    for side in settings["sizes"]:
        needs = {"shape": [side, side], "seconds": settings["seconds"], "seed": settings["seed"]}
        copy = Case("kernel", "smooth", "copy", device, f"{side}x{side}", settings=needs)
        cases += [replace(copy, variant=name, ceiling=copy.key) for name in ("baseline", "tuned")]
        cases.append(copy)
    return cases


STUDY = Study(
    name="kernel",
    cases=_cases,
    runners={"cpu": f"{__name__}.on_cpu", "gpu": f"{__name__}.on_gpu"},
    environments={"cpu": "numba", "gpu": "numba-cuda"},
    libraries=("numpy", "numba", "llvmlite", "numba-cuda"),
    packages=("kernels",),
)
