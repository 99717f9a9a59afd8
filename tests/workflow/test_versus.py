"""`versus` on the study outside the package, whose work a variable or a package can change."""

import json
import os
import shutil
import subprocess
import zipfile

import pytest

from support import ROOT, tree
from workflow_support import TFDYNO, run

pytestmark = pytest.mark.workflow
SORTING = ("--study", "sorting", "--set", "replicates=4")
# It reports made-up times, so that no verdict here depends on this machine's speed.
RUNNER = """
import os, random
from tfdyno.measure.cases import Replicate

def measure(case, data):
    print("chatter")
    try:
        from drag import FACTOR
    except ImportError:
        FACTOR = float(os.environ.get("FACTOR", 1))
    cores = len(os.sched_getaffinity(0))
    assert os.environ["OMP_NUM_THREADS"] == "1" or cores > 1
    yield 0
    yield 1
    return Replicate({"steady": [FACTOR / cores * random.uniform(1, 1.001)]}, 1, "x/s", "cpu")
"""


@pytest.fixture
def versus(tmp_path, monkeypatch):
    study = shutil.copytree(ROOT / "tests/outside/sorting", tmp_path / "studies/sorting")
    (study / "runner.py").write_text(RUNNER)
    monkeypatch.setenv("TFDYNO_STUDIES", str(study))

    def call(*words, status=0):
        command = [*TFDYNO, "versus", "--directory", tmp_path / "my wörk", *SORTING, *words]
        answer = subprocess.run(command, capture_output=True, text=True)
        assert answer.returncode == status and "Traceback" not in answer.stderr, answer.stderr
        return answer

    return call


def test_it_answers_as_compare_does_and_leaves_the_results_alone(versus, tmp_path):
    work = tmp_path / "my wörk"
    run(work, *SORTING)
    kept = ("history", "results", ".tfdyno/store", ".tfdyno/probes")
    before = [tree(work / folder) for folder in kept]

    answer = versus("--new", "env.FACTOR=1.1", "--json", status=1)
    for change in json.loads(answer.stdout):
        assert (change["verdict"], change["ratio"]) == ("slower", pytest.approx(1.1, abs=0.01))
    assert "round 4 of 4, 2 cases" in answer.stderr

    text = versus("--no-conda", "--base", "env.FACTOR=1.06").stdout
    assert "FACTOR: 1.06 → none" in text and "sorting on cpu: faster." in text
    assert "sorting on cpu: same." in versus("--no-conda", "--base", "env.FACTOR=1.04").stdout
    answer = versus("--no-conda", "--new", "env.FACTOR=x", status=1)
    assert "(new): ValueError" in answer.stderr and "2 no longer working" in answer.stdout
    assert "nothing could be" in versus("--no-conda", "--base", "env.FACTOR=x", status=1).stderr
    assert [tree(work / folder) for folder in kept] == before


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_fewer_cores(versus):
    text = versus("--no-conda", "--base", "cores=1", "--new", "cores=2").stdout
    assert "usable cores: 1 → 2" in text and "sorting on cpu: faster. Over 2 cases, 0.50" in text


@pytest.mark.thorough
def test_requirements_are_laid_over_one_setup_alone(versus, tmp_path):
    wheel, about = tmp_path / "drag-1-py3-none-any.whl", "drag-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("drag.py", "FACTOR = 3")
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: drag\nVersion: 1\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "")
    own = ("--no-conda", "--set", f"cluster.environments={tmp_path}/cache")
    answer = versus(*own, "--new", f"pip={wheel}", status=1)
    assert "installing" in answer.stderr and "slower. Over 2 cases, 3.00×" in answer.stdout

    (overlay,) = tmp_path.glob("cache/overlays/*/bin/python")
    answer = versus(*own, "--base", f"pip={wheel}", "--new", f"python={overlay}")
    assert "installing" not in answer.stderr and "sorting on cpu: same." in answer.stdout
    assert "could not be installed" in versus(*own, "--new", "pip=./absent.whl", status=2).stderr
