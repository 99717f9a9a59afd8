from pathlib import Path

import numba
import pytest
from numba import cuda

from support import python
from tfdyno.measure.gpus import PRESENT, find_gpus

pytest.importorskip("numba_cuda", reason="numba-cuda exists for Linux only")


def run_checks(**variables):
    answer = python("-m", "pytest", "-q", Path(__file__).with_name("gpu_checks.py"), **variables)
    assert answer.returncode == 0, answer.stdout + answer.stderr


def test_in_the_simulator():
    run_checks(NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.skipif(find_gpus()["state"] != PRESENT, reason="this machine has no NVIDIA GPU")
def test_on_the_gpu():
    run_checks()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_compiles_for_hopper_without_float64_or_local_memory(dtype):
    from tfdyno.kernels import gpu

    array = getattr(numba, dtype)[:, :, ::1]
    ptx, _ = cuda.compile_ptx(gpu.KERNELS[dtype].py_func, (array, array), cc=(9, 0))
    assert ".target sm_90" in ptx
    assert f"st.global.{'f32' if dtype == 'float32' else 'u8'}" in ptx
    assert ".f64" not in ptx
    assert ".local" not in ptx


def test_the_baseline_compiles():
    from tfdyno.studies.kernel.gpu_variants import uncoalesced_kernel

    array = numba.float32[:, ::1]
    assert (
        "st.global.f32"
        in cuda.compile_ptx(uncoalesced_kernel.py_func, (array, array), cc=(9, 0))[0]
    )


def test_without_a_gpu_there_is_an_error_and_no_fallback():
    code = "import numpy, tfdyno; tfdyno.kernels.smooth(numpy.zeros((3, 3), 'u1'), device='gpu')"
    answer = python("-c", code, CUDA_VISIBLE_DEVICES="-1")
    assert "Numba cannot use a CUDA GPU" in answer.stderr
