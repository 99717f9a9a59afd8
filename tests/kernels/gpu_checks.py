"""test_gpu.py runs these in Numba's simulator, and on a GPU where there is one."""

import numpy as np
import pytest
from numba import config, cuda

from support import random_array
from tfdyno.kernels import gpu, reference, smooth
from tfdyno.studies.kernel import gpu_variants, on_gpu

DTYPES = [np.uint8, np.float32]
SHAPES = [(1, 1), (2, 5), (3, 3), (5, 35), (11, 4), (2, 4, 6), (0, 3, 3)]
if not config.ENABLE_CUDASIM:
    SHAPES += [(1001, 2003), (70_000, 28, 28), (600_000, 5)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_equals_the_reference(shape, dtype):
    x = random_array(shape, dtype)
    np.testing.assert_array_equal(smooth(x, device="gpu"), reference.smooth(x), strict=True)


def test_non_contiguous_input():
    x = random_array((9, 12), np.uint8).T[::2]
    np.testing.assert_array_equal(smooth(x, device="gpu"), reference.smooth(x))


def test_device_arrays_stay_on_the_device():
    x = random_array((5, 7), np.float32)
    on_device = cuda.to_device(x)
    np.testing.assert_array_equal(
        smooth(on_device, device="gpu").copy_to_host(), reference.smooth(x)
    )
    with pytest.raises(ValueError, match="share memory"):
        smooth(on_device, on_device, device="gpu")


def test_a_grid_smaller_than_the_data_still_covers_it(monkeypatch):
    monkeypatch.setattr(gpu, "_MAX_GRID", 1)
    x = random_array((3, 19, 5), np.uint8)
    np.testing.assert_array_equal(smooth(x, device="gpu"), reference.smooth(x))


@pytest.mark.parametrize("variant", gpu_variants.VARIANTS)
def test_the_studys_variants(variant):
    x = random_array((5, 19), np.float32)
    call, fetch = gpu_variants.VARIANTS[variant](x)
    on_gpu.event_timer(call, scratch_bytes=16)()
    np.testing.assert_allclose(fetch(), x if variant == "copy" else reference.smooth(x), atol=1e-6)
