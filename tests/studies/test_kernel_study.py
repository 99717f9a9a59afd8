import sys
from dataclasses import replace

import numba
import numpy as np
import pytest

from stand_in.nvml import Card
from support import ROOT, plant, python, random_array
from tfdyno.kernels import reference
from tfdyno.measure.timing import run_alone
from tfdyno.studies import kernel
from tfdyno.studies.kernel import on_cpu, problem
from tfdyno.studies.study import Context
from tfdyno.util.errors import Skipped, TfdynoError

SETTINGS = kernel.KernelSettings(sizes=[67], digits=9, all_variants=True, seconds=0.002)
CASES = kernel.STUDY.cases(SETTINGS, Context(cores=2))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.key)
def test_each_variant_passes_its_check_and_counts_bytes_read_and_written(case):
    replicate = run_alone(on_cpu.measure(case, None))
    assert replicate.work * 1e9 == pytest.approx(
        2 * (67 * 67 * 4 if case.size == "67x67" else 9 * 784)
    )
    assert replicate.timings["timed"][0] >= min(replicate.timings["steady"])
    assert numba.get_num_threads() == (1 if case.params else numba.config.NUMBA_NUM_THREADS)


@pytest.mark.parametrize("cores, counts", [(1, []), (2, [1]), (6, [1, 2, 4]), (8, [1, 2, 4])])
def test_thread_counts(cores, counts):
    cases = kernel.STUDY.cases(SETTINGS, Context(cores=cores))
    assert [case.params for case in cases if case.params] == [f"threads={n}" for n in counts]


def test_a_peer_that_is_not_installed_is_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(Skipped, match="OpenCV is not installed"):
        next(on_cpu.measure(next(case for case in CASES if case.variant == "opencv"), None))


@pytest.mark.parametrize("wrong", [lambda x, out: None, lambda x, out: np.copyto(out, x)])
def test_a_wrong_kernel_fails_even_after_another_case_wrote_the_right_answer(wrong, monkeypatch):
    next(on_cpu.measure(CASES[1], None))
    monkeypatch.setitem(on_cpu.VARIANTS, CASES[0].variant, (wrong,))
    with pytest.raises(TfdynoError, match="output is wrong"):
        next(on_cpu.measure(CASES[0], None))


def test_a_case_has_its_own_thread_count_in_every_slice():
    alone = on_cpu.measure(next(case for case in CASES if case.params), None)
    next(alone), next(on_cpu.measure(CASES[0], None)), next(alone)
    assert numba.get_num_threads() == 1


@pytest.mark.parametrize("shape", [(1, 3, 3), (1, 41, 7), (1, 5, 90), (23, 4, 3), (3, 9, 8)])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_the_answer_in_pieces_is_the_references(shape, dtype):
    x = random_array(shape, dtype)
    np.testing.assert_array_equal(
        problem.reference_in_pieces(x, problem.blank(x), pixels=50), reference.smooth(x)
    )


def test_gpu_cases_that_transfer_have_the_link_for_a_ceiling():
    cases = kernel.STUDY.cases(replace(SETTINGS, digits=0), Context("gpu"))
    ceilings = {case.variant: case.ceiling for case in cases if case.ceiling}
    assert set(ceilings.values()) <= {case.key for case in cases}
    assert (
        ceilings["host"] == ceilings["baseline"] == "kernel/transfer/both/gpu/67x67/memory=pinned"
    )
    assert ceilings["tuned"] == ceilings["resident"] == "kernel/smooth/copy/gpu/67x67"


def test_the_script_needs_only_numpy_and_numba(tmp_path, monkeypatch):
    for name in ("pandas", "pydantic", "ruamel", "snakemake", "tensorflow", "psutil", "jinja2"):
        plant(tmp_path / f"absent/{name}.py", b"raise ImportError")
    monkeypatch.chdir(tmp_path)
    settings = '{"sizes": [9], "digits": 0, "seconds": 0.001, "replicates": 1}'
    script = ROOT / "scripts/study_kernel.py"
    answer = python(script, "--settings", settings, PYTHONPATH=str(tmp_path / "absent"))
    assert answer.returncode == 0 and "kernel/smooth/tuned/cpu/9x9" in answer.stdout


def test_the_simulator_is_never_timed(tmp_path, nvidia_driver, monkeypatch):
    nvidia_driver(Card())
    monkeypatch.chdir(tmp_path)
    answer = python(ROOT / "scripts/study_kernel.py", "--device", "gpu", NUMBA_ENABLE_CUDASIM="1")
    assert answer.returncode == 1
    assert "failed: the CUDA simulator's timings mean nothing" in answer.stdout
    assert "GB/s" not in answer.stdout
