"""The GPU's whole path on the stand-in driver, also in the locked environment with NumPy 2.5."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import stand_in
from stand_in.nvml import Card
from support import ROOT, plant, python
from tfdyno import environments
from tfdyno.environments import build, conda
from tfdyno.util.files import read_checked
from tfdyno.workdir import gpu_check
from workflow_support import rows, run

pytestmark = [
    pytest.mark.workflow,
    pytest.mark.skipif(sys.platform != "linux", reason="numba-cuda exists for Linux only"),
]
NOT_TIMED = "its output is right, but the timings of tfdyno stand-in 1 mean nothing"


@pytest.fixture
def second_gpu(tmp_path, monkeypatch, nvidia_driver):
    nvidia_driver(Card("GPU-a", "Stand-in"), Card("GPU-b", "Stand-in"), version="580.1")
    (tmp_path / "driver").mkdir()
    chosen = {"STAND_IN_GPUS": "61,90", "CUDA_VISIBLE_DEVICES": "1,0"}
    for name, value in (stand_in.build(tmp_path / "driver") | chosen).items():
        monkeypatch.setenv(name, value)


def with_only_pytest(folder):
    """The locked Python, and a search path that adds no other package to it."""
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "pygments", "py"):
        source = Path(import_module(name).__file__)
        source = source.parent if source.stem == "__init__" else source
        folder.mkdir(exist_ok=True)
        (folder / source.name).symlink_to(source)
    definition = Path(environments.file_of("numba-cuda"))
    prefix = build.find(definition, conda.cache_folder() / "envs")
    return prefix / "bin/python", os.environ | {"PYTHONPATH": str(folder)}


def test_the_preprocessing_rule(second_gpu, tmp_path):
    done = tmp_path / "work" / gpu_check.done_marker("local")
    run(tmp_path / "work", "--", gpu_check.done_marker("local"))
    assert read_checked(done.with_name("check.json"))["status"] == "ok"


@pytest.mark.parametrize(
    "changes, reason",
    [
        ({"STAND_IN_CUDA": "11080"}, "failed: the driver is for CUDA 11.8"),
        ({"STAND_IN_GPUS": ""}, "failed: Numba cannot use a CUDA GPU"),
    ],
)
def test_the_study_says_why_a_driver_will_not_do(
    second_gpu, tmp_path, monkeypatch, changes, reason
):
    monkeypatch.chdir(tmp_path)
    settings = json.dumps({"sizes": [8], "digits": 0, "all_variants": True, "replicates": 1})
    options = ["--device", "gpu", "--settings", settings]
    answer = python(ROOT / "scripts/study_kernel.py", *options, **changes)
    outcomes = [line for line in answer.stdout.splitlines() if line.startswith("kernel/")]
    assert answer.returncode == 1 and [reason in line for line in outcomes] == [True] * 13


@pytest.mark.thorough
def test_the_kernel_study_and_then_the_one_command(second_gpu, tmp_path, tfdyno):
    work = tmp_path / "work"
    run(work, "--study", "kernel", "--set", "devices=gpu", conda=True, status=1)
    by_reason = {}
    for row in rows(work).values():
        assert not (row["seconds"] or row["first_seconds"] or row.get("call_seconds"))
        by_reason.setdefault(row["reason"], []).append(row["variant"])
    assert len(by_reason.pop(NOT_TIMED)) == 24
    # CuPy is installed, but its runtime takes no stand-in.
    assert [(reason[:16], names) for reason, names in by_reason.items()] == [
        ("CUDARuntimeError", ["cupy"] * 2)
    ]

    locked, variables = with_only_pytest(tmp_path / "pytest")
    version = subprocess.check_output([locked, "-c", "import numpy; print(numpy.__version__)"])
    assert version.startswith(b"2.5.")
    finds_a_fault = b'#!/bin/sh\necho "ERROR SUMMARY: 1 error"\n[ $2 = racecheck ]\n'
    plant(tmp_path / "bin/compute-sanitizer", finds_a_fault).chmod(0o755)
    variables["PATH"] = f"{tmp_path}/bin:{variables['PATH']}"
    command = [locked, ROOT / "tools/check_gpu.py", "--small"]
    answer = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert answer.returncode == 1 and "Traceback" not in answer.stderr, answer.stderr
    (stored,) = (json.loads(path.read_text()) for path in tmp_path.glob("gpu-check/*.json"))
    assert [check["status"] for check in stored["checks"]] == ["ok", "failed", "ok"], answer.stdout
    assert {m["case"]["device"] for m in stored["measurements"] if m["replicates"]} == {"cpu"}
    assert NOT_TIMED in {m["reason"] for m in stored["measurements"]}
    assert answer.stdout.count("unmeasured") == 3
    tfdyno("report", "gpu-check", "--output", "page.html")
    assert "ERROR SUMMARY: 1 error" in (tmp_path / "page.html").read_text()
