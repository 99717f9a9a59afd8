import platform
import sys

import pytest

from tfdyno.cli import main
from tfdyno.workflow import diagnosis


@pytest.fixture
def doctor(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TFDYNO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(diagnosis, "_SLURM_COMMANDS", ("an-absent-sbatch",))

    def ask(*arguments, status):
        assert main(["doctor", "--directory", str(tmp_path / "work"), *arguments]) == status
        assert not (tmp_path / "work").exists() and not (tmp_path / "cache").exists()
        return capsys.readouterr().out

    return ask


def test_a_hidden_gpu_and_what_the_first_run_will_build(doctor, fake_nvidia_smi, monkeypatch):
    fake_nvidia_smi("0, GPU-1, NVIDIA T4, 15360 MiB, 570.1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = doctor("--study", "kernel", status=0)
    assert "CUDA_VISIBLE_DEVICES" in output and "Unset it" in output
    assert "numba-opencv" in output and "numba-cuda" not in output


def test_a_broken_driver_a_small_disk_and_no_slurm(doctor, fake_nvidia_smi):
    fake_nvidia_smi("Driver/library version mismatch", 18)
    output = doctor("--set", "records.size=9000TB", "--set", "cluster.targets={node: a}", status=1)
    problems = [line for line in output.splitlines() if line.startswith("problem")]
    assert [line[9:].partition(":")[0] for line in problems] == ["disk, data", "GPU", "Slurm"]


@pytest.mark.workflow
def test_a_gpu_that_the_driver_sees_and_tensorflow_does_not(doctor, fake_nvidia_smi, monkeypatch):
    fake_nvidia_smi("99, GPU-1, NVIDIA T4, 15360 MiB, 570.1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    assert "sees no GPU, although the driver does" in doctor("--no-conda", status=1)


def test_missing_libdevice(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 'libdevice not found at ./libdevice.10.bc' >&2\nexit 1\n")
    python.chmod(0o755)
    assert "XLA_FLAGS" in diagnosis.try_tensorflow(python).text


def test_an_intel_mac_and_windows_are_told_the_way(doctor, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert "no build for an Intel Mac" in doctor(status=1)
    assert main(["run", "--directory", str(tmp_path)]) == 2
    monkeypatch.setattr(sys, "platform", "win32")
    assert main(["doctor"]) == 2 and "WSL2" in capsys.readouterr().err
