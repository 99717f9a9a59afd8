import numpy as np
import pytest

from support import ROOT, python
from tfdyno.errors import TfdynoError
from tfdyno.studies import kernel
from tfdyno.studies.kernel import on_cpu

CASES = kernel.STUDY.cases({"sizes": [67], "seconds": 0.002, "seed": 0}, "cpu")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.variant)
def test_each_variant_passes_its_check_and_counts_bytes_read_and_written(case):
    replicate = on_cpu.measure(case, None)
    assert replicate.work == pytest.approx(2 * 67 * 67 * 4 / 1e9)
    assert len(replicate.timings["steady"]) >= 3


@pytest.mark.parametrize("wrong", [lambda x, out: None, lambda x, out: np.copyto(out, x)])
def test_a_wrong_kernel_fails(wrong):
    with pytest.raises(TfdynoError, match="output is wrong"):
        on_cpu._measure(wrong, CASES[0])


def test_the_simulator_is_never_timed(tmp_path, fake_nvidia_smi, monkeypatch):
    fake_nvidia_smi("0, GPU-1, Simulated, 1 MiB, 1.0")
    monkeypatch.chdir(tmp_path)
    answer = python(ROOT / "scripts/study_kernel.py", "--device", "gpu", NUMBA_ENABLE_CUDASIM="1")
    assert answer.returncode == 1
    assert answer.stdout.count("failed: the CUDA simulator's timings mean nothing") == 3
