"""The GPU variants. Each takes a batch, and gives a call to time and one that gets its result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import cuda

from tfdyno.errors import Skipped
from tfdyno.kernels import gpu, smooth
from tfdyno.studies.kernel import gpu_ladder
from tfdyno.studies.kernel.problem import blank, copy_border

Prepared = tuple[Callable[[], object], Callable[[], np.ndarray]]


def _on_host(kernel: Callable[[Any, Any], object], x: np.ndarray) -> Prepared:
    out = blank(x)
    return lambda: kernel(x, out), lambda: out


def _on_device(kernel: Callable[[Any, Any], object], x: np.ndarray) -> Prepared:
    source, target = cuda.to_device(x), cuda.to_device(blank(x))
    return lambda: kernel(source, target), target.copy_to_host


def _ladder_step(**changes: bool) -> Callable[[np.ndarray], Prepared]:
    return partial(_on_device, partial(gpu_ladder.launch, **changes))


def _cupy(x: np.ndarray) -> Prepared:
    try:
        import cupy
    except ModuleNotFoundError:
        raise Skipped("CuPy is not installed") from None

    # One kernel reads the nine slices, with no temporary arrays: CuPy at its best.
    total = " + ".join("abcdefghk")
    mean = f"({total} + 4) / 9" if x.dtype == np.uint8 else f"({total}) * (1.0f / 9)"
    inputs = ", ".join(f"T {name}" for name in "abcdefghk")
    kernel = cupy.ElementwiseKernel(inputs, "T mean", f"mean = {mean}", f"smooth_{x.dtype.name}")

    _, height, width = x.shape
    source, out = cupy.asarray(x), cupy.asarray(blank(x))
    slices = [source[:, i : height - 2 + i, j : width - 2 + j] for i in range(3) for j in range(3)]

    def call() -> None:
        kernel(*slices, out[:, 1:-1, 1:-1])
        copy_border(source, out)

    return call, out.get


def _host_buffer(content: np.ndarray, pinned: bool) -> np.ndarray:
    buffer = (cuda.pinned_array if pinned else np.empty)(content.shape, content.dtype)
    buffer[...] = content
    return buffer


def upload(x: np.ndarray, pinned: bool = False) -> Prepared:
    source, target = _host_buffer(x, pinned), cuda.to_device(blank(x))
    return lambda: target.copy_to_device(source), target.copy_to_host


def download(x: np.ndarray, pinned: bool = False) -> Prepared:
    source, target = cuda.to_device(x), _host_buffer(blank(x), pinned)
    return lambda: source.copy_to_host(target), lambda: target


VARIANTS: dict[str, Callable[..., Prepared]] = {
    "baseline": partial(_on_host, gpu_ladder.launch),  # Numba moves both arrays to and fro
    "resident": _ladder_step(),
    "coalesced": _ladder_step(coalesced=True),
    "shared": _ladder_step(coalesced=True, tiled=True),
    "tuned": partial(_on_device, gpu.launch),
    "cupy": _cupy,
    "host": partial(_on_host, partial(smooth, device="gpu")),
    "copy": partial(_on_device, lambda source, target: target.copy_to_device(source)),
    "upload": upload,
    "download": download,
}
