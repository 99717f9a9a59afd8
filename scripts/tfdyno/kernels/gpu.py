"""Chooses a CUDA kernel and its launch shape, for arrays that are on the GPU."""

from typing import Any

import numpy as np
from numba import config, cuda

from tfdyno.errors import TfdynoError, one_line
from tfdyno.kernels.gpu_kernels import GENERAL, TILE, WIDE

_BLOCK, _NARROW_BLOCK = (32, 8), (8, 32)
_CANDIDATE_BLOCKS = (_BLOCK, _NARROW_BLOCK, (32, 4), (64, 2), (64, 4), (128, 1), (256, 1))
_WORTH_TUNING = 1 << 22  # pixels; below this, launching takes longer than the kernel
_MAX_GRID = 65_535  # CUDA's limit along y and z
_measured_blocks: dict[tuple[Any, ...], tuple[int, int]] = {}


def require_device() -> None:
    try:
        cuda.current_context()
    except Exception as error:  # the type depends on which part of CUDA is missing
        raise TfdynoError(
            f"Numba cannot use a CUDA GPU here ({one_line(error)}). "
            "Check that `nvidia-smi` works and that numba-cuda is installed."
        ) from None


def launch(x: Any, out: Any, stream: Any = 0, tune: bool = True) -> None:
    """Queue the filter on two (images, height, width) device arrays."""
    images, height, width = x.shape
    if width % TILE or not (_is_packed(x) and _is_packed(out)):
        columns, rows = -(-width // _BLOCK[0]), -(-height // _BLOCK[1])
        grid = (columns, min(rows, _MAX_GRID), min(images, _MAX_GRID))
        GENERAL[x.dtype.name][grid, (*_BLOCK, 1), stream](x, out)
    elif tune and x.size >= _WORTH_TUNING:
        _launch_wide(x, out, _fastest_block(x, out), stream)
    else:
        _launch_wide(x, out, _BLOCK if width > 8 * TILE else _NARROW_BLOCK, stream)


def _is_packed(array: Any) -> bool:
    interface = getattr(array, "__cuda_array_interface__", None)
    address = interface["data"][0] if interface else 0
    return array.is_c_contiguous() and address % (TILE * array.dtype.itemsize) == 0


def _launch_wide(x: Any, out: Any, block: tuple[int, int], stream: Any = 0) -> None:
    images, height, width = x.shape
    across, down = -(-width // (TILE * block[0])), -(-images * height // (TILE * block[1]))
    WIDE[x.dtype.name][across * down, block, stream](x, out, np.uint32(across))


def _fastest_block(x: Any, out: Any) -> tuple[int, int]:
    """Measured once for each GPU, type and rough shape, on the caller's own arrays."""
    key = (device_number(), x.dtype.name, x.shape[2].bit_length(), int(x.size).bit_length())
    if key not in _measured_blocks:
        start, stop = cuda.event(), cuda.event()

        def milliseconds(block: tuple[int, int]) -> float:
            _launch_wide(x, out, block)  # compiles, and keeps the GPU busy while the rest queue
            start.record()
            for _ in range(3):
                _launch_wide(x, out, block)
            stop.record()
            stop.synchronize()
            return start.elapsed_time(stop)

        _measured_blocks[key] = min(_CANDIDATE_BLOCKS, key=milliseconds)
    return _measured_blocks[key]


def device_number() -> int:
    return 0 if config.ENABLE_CUDASIM else int(cuda.get_current_device().id)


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
