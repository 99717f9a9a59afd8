"""The CUDA kernel. Neighbouring threads take neighbouring columns, so loads are coalesced."""

from typing import Any

import numpy as np
from numba import cuda

from tfdyno.errors import TfdynoError, one_line
from tfdyno.kernels.reference import NINTH

_BLOCK = (32, 8, 1)
_MAX_GRID = 65_535  # CUDA's limit along y and z


def require_device() -> None:
    try:
        cuda.current_context()
    except Exception as error:  # the type depends on which part of CUDA is missing
        raise TfdynoError(
            f"Numba cannot use a CUDA GPU here ({one_line(error)}). "
            "Check that `nvidia-smi` works and that numba-cuda is installed."
        ) from None


def _build_kernel(is_uint8: bool) -> Any:
    # No device functions: Numba cannot compile a call to one on a machine without a driver.
    @cuda.jit
    def smooth_kernel(x: Any, out: Any) -> None:
        images, height, width = x.shape
        j, first_row, first_image = cuda.grid(3)
        _, row_stride, image_stride = cuda.gridsize(3)
        if j >= width:
            return
        for n in range(first_image, images, image_stride):
            for i in range(first_row, height, row_stride):
                if not (0 < i < height - 1 and 0 < j < width - 1):
                    out[n, i, j] = x[n, i, j]
                elif is_uint8:
                    total = np.uint32(4)
                    for down in range(-1, 2):
                        for across in range(-1, 2):
                            total = np.uint32(total + x[n, i + down, j + across])
                    out[n, i, j] = total // np.uint32(9)
                else:
                    left = x[n, i - 1, j - 1] + x[n, i, j - 1] + x[n, i + 1, j - 1]
                    centre = x[n, i - 1, j] + x[n, i, j] + x[n, i + 1, j]
                    right = x[n, i - 1, j + 1] + x[n, i, j + 1] + x[n, i + 1, j + 1]
                    out[n, i, j] = (left + centre + right) * NINTH

    return smooth_kernel


KERNELS = {"float32": _build_kernel(is_uint8=False), "uint8": _build_kernel(is_uint8=True)}


def launch(x: Any, out: Any) -> None:
    """Queue the filter on two (images, height, width) device arrays."""
    images, height, width = x.shape
    columns, rows = -(-width // _BLOCK[0]), -(-height // _BLOCK[1])
    grid = (columns, min(rows, _MAX_GRID), min(images, _MAX_GRID))
    KERNELS[x.dtype.name][grid, _BLOCK](x, out)


def smooth_host_batch(x: np.ndarray, out: np.ndarray) -> None:
    result = cuda.device_array(x.shape, x.dtype)
    launch(cuda.to_device(x), result)
    result.copy_to_host(out)


def smooth_device_array(x: Any, out: Any) -> Any:
    if out is None:
        out = cuda.device_array(x.shape, x.dtype)
    if x.size:
        if _overlap(x, out):
            raise ValueError("on the GPU, out must not share memory with x")
        launch(_as_batch(x), _as_batch(out))
    return out


def _overlap(x: Any, out: Any) -> bool:
    if not hasattr(x, "__cuda_array_interface__"):  # the simulator's arrays have no address
        return x is out
    (x_start, x_stop), (out_start, out_stop) = _extent(x), _extent(out)
    return x_start < out_stop and out_start < x_stop


def _extent(array: Any) -> tuple[int, int]:
    start = array.__cuda_array_interface__["data"][0]
    spans = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
    return start + below, start + above + array.dtype.itemsize


def _as_batch(array: Any) -> Any:
    if not hasattr(array, "__cuda_array_interface__"):
        return array if array.ndim == 3 else array[None]
    # Through the interface, any library's array gets a batch axis, whatever its strides.
    interface = dict(array.__cuda_array_interface__)
    if array.ndim == 2:
        interface["shape"] = (1, *array.shape)
        if strides := interface.get("strides"):
            interface["strides"] = (strides[0] * array.shape[0], *strides)
    return cuda.from_cuda_array_interface(interface, owner=array)
