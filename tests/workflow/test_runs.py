"""The workflow in the current environment, as `--no-conda` runs it."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from pack_support import put
from stand_in.nvml import Card
from support import ROOT, plant, write_idx_pair
from tfdyno import environments
from tfdyno.datasets.manifest import Manifest
from tfdyno.environments import conda
from tfdyno.machine.hardware import usable_cores
from workflow_support import (
    descendants,
    finish,
    history,
    rows,
    run,
    start,
    wait_for_line,
    wait_for_process,
)

pytestmark = pytest.mark.workflow
KERNEL = ("--study", "kernel")
TRAINING = ("--study", "training")
EAGER, GRAPH = "training/cnn/eager/cpu/512", "training/cnn/graph/cpu/512"


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "my wörk {dir} 'x' $HOME"


def runs_of(directory):
    return {case: row["run"] for case, row in rows(directory).items()}


def test_a_whole_run_and_its_reruns(directory, tmp_path):
    digits = tmp_path / "di{gi}ts; $(x)"
    write_idx_pair(digits, "train", 60)
    source = ("--set", "data.source=idx", "--set", f"data.path={digits}", *KERNEL, *TRAINING)

    # Without the machine resource, these arguments would let jobs overlap.
    process = start(
        directory, *source, "--", "--cores", "8", "--max-threads", "1", "--resources", "a=1"
    )
    seen = set()
    while process.poll() is None:
        scripts = [
            name for name, _ in descendants(process) if (ROOT / f"scripts/{name}.py").exists()
        ]
        assert len(set(scripts)) == 1 or not any(name.startswith("study") for name in scripts)
        seen.update(scripts)
        time.sleep(0.02)
    assert {"study_kernel", "study_training"} <= seen
    assert "held out" in finish(process)
    first, stored = rows(directory), history(directory)
    for row in first.values():
        expected = ("ok", "cpu") if row["device"] == "cpu" else ("skipped", "")
        assert (row["status"], row["ran_on"]) == expected
    assert len(stored) == 1

    # None of these is a reason to measure.
    shutil.rmtree(directory / "data/preprocessed")
    os.utime(digits / "train-images-idx3-ubyte")
    output = run(directory, *source, "--set", "label==1+1 '$(x)' {y}", "--set", "shards.count=10")
    assert "round" not in output and output.endswith(f"report: {directory}/results/report.html\n")
    assert history(directory) == stored
    renamed = {case: row | {"machine": "'=1+1 '$(x)' {y}"} for case, row in first.items()}
    assert rows(directory) == renamed

    write_idx_pair(digits, "train", 64)
    run(directory, *source, "--set", "training.modes=graph")
    changed = {case for case, name in runs_of(directory).items() if name != first[case]["run"]}
    assert changed == {GRAPH, GRAPH.replace("cpu", "gpu")}
    assert len(history(directory)) == 2 and stored.items() <= history(directory).items()


@pytest.mark.thorough
def test_a_killed_case_fails_alone_and_is_retried_alone(directory):
    process = start(directory, *TRAINING)
    wait_for_line(process, "training on cpu")
    wait_for_process(process, "tfdyno.measure.worker").kill()
    output = finish(process, status=1)
    before = rows(directory)
    (killed,) = (case for case, row in before.items() if row["status"] == "failed")
    assert f"failed: {killed}: its process was killed" in output
    assert (directory / before[killed]["reason"].partition("See ")[2]).exists()
    assert "killed by SIGKILL" in (directory / "results/report.html").read_text()

    run(directory, *TRAINING)
    after = rows(directory)
    assert [case for case in after if after[case]["run"] != before[case]["run"]] == [killed]
    assert after[killed]["status"] == "ok" and after[GRAPH]["relative_to"] == EAGER


def test_a_killed_job_still_gives_a_report(directory):
    process = start(directory, *KERNEL, "--set", "replicates=1000")  # so that no case can finish
    wait_for_line(process, "round 2")
    wait_for_process(process, "study_kernel").kill()
    assert "a job of the rule study_kernel was killed or crashed" in finish(process, status=1)
    statuses = {(row["device"], row["status"]) for row in rows(directory).values()}
    assert statuses == {("cpu", "failed"), ("gpu", "skipped")}
    assert "its job ended before this case did" in (directory / "results/report.html").read_text()


@pytest.mark.parametrize(
    "stop, status",
    [
        (lambda pid: os.killpg(pid, signal.SIGINT), 130),
        (lambda pid: os.kill(pid, signal.SIGTERM), 130),
        (lambda pid: os.killpg(pid, signal.SIGKILL), -9),
    ],
    ids=["ctrl-c", "terminate", "kill"],
)
def test_an_interrupted_run_resumes(directory, stop, status):
    arguments = (*KERNEL, "--set", "replicates=4")
    process = start(
        directory, *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_for_line(process, "round 2")
    stop(process.pid)
    finish(process, status)
    assert history(directory) == {}
    output = run(directory, *arguments)
    assert "round 1" not in output and "round 4" in output
    measured = (row for row in rows(directory).values() if row["device"] == "cpu")
    assert {row["replicates"] for row in measured} == {"4"}


def test_a_busy_directory_is_refused(directory):
    process = start(directory, *KERNEL)
    wait_for_line(process, "machine:")
    assert "another run is using" in run(directory, *KERNEL, status=2)
    finish(process)


def test_an_unusable_gpu_fails_its_rows_and_blocks_no_cpu_work(directory, nvidia_driver):
    if os.path.exists("/dev/nvidiactl"):  # noqa: PTH110
        pytest.skip("this machine's real GPU would answer for the fake one")
    nvidia_driver(Card())
    output = run(directory, *KERNEL, *TRAINING, "--set", "training.modes=graph", status=1)
    statuses = {(row["device"], row["status"]) for row in rows(directory).values()}
    assert statuses == {("cpu", "ok"), ("gpu", "failed")}
    assert "TensorFlow cannot use it" in output
    assert "gives the CPU's bytes” failed: Numba cannot use a CUDA GPU" in output


@pytest.mark.skipif(
    usable_cores() < 2 or not shutil.which("taskset"), reason="needs two cores and taskset"
)
@pytest.mark.thorough
def test_new_hardware_and_again_measure_again(directory):
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-m", "tfdyno"]
    assert "cases to measure: 1" in run(directory, *KERNEL)
    output = run(directory, *KERNEL, command=one_core)
    assert "1 usable core," in output and "against the measurements before" in output
    assert "usable cores" in (directory / "results/report.html").read_text()
    run(directory, *KERNEL)
    run(directory, *KERNEL, "--again")
    assert len(history(directory)) == 4
    assert not (directory / "data").exists()


def test_a_damaged_source_stops_the_run_before_anything_is_measured(directory, tmp_path):
    write_idx_pair(tmp_path, "train", 20)
    (tmp_path / "train-labels-idx1-ubyte").write_text("junk")
    output = run(directory, "--set", "data.source=idx", "--set", f"data.path={tmp_path}", status=1)
    assert "is not an IDX file" in output and "round" not in output
    assert history(directory) == {}


def test_a_table_of_photos_trains_in_the_locked_environments(directory, tmp_path):
    lines = [f"{put(tmp_path / f'{n}.png').name};{'ab'[n % 2]}" for n in range(20)]
    table = put(tmp_path / "my photos.csv", "\n".join(["file;kind", *lines]).encode())
    settings = ("source=folder", f"path={table}", "image=file", "label=kind", "size=16")
    options = [word for setting in settings for word in ("--set", f"data.{setting}")]
    output = run(directory, *options, *TRAINING, "--set", "devices=cpu", conda=True)
    assert "16 training and 4 test images" in output
    assert {row["status"] for row in rows(directory).values()} == {"ok"}
    assert Manifest.load(directory / "data/preprocessed").shape == [16, 16, 3]


def test_plain_snakemake_does_the_same_job(directory):
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "--directory",
        directory,
        "--config",
        "preset=smoke",
    ]
    refused = subprocess.run([*command, "studie=kernel"], cwd=ROOT, capture_output=True, text=True)
    assert refused.returncode == 2 and "The nearest one is studies" in refused.stderr
    command += ["studies=kernel"]
    foreseen = subprocess.check_output([*command, "-j", "2", "--dry-run"], cwd=ROOT, text=True)
    assert "target=local" in foreseen
    subprocess.run([*command, "-j", "2"], cwd=ROOT, check=True)
    assert "nothing new to measure" in run(directory, *KERNEL)

    subprocess.run([*command, "--report", "flow.html"], cwd=ROOT, check=True)
    page = (directory / "flow.html").read_text()
    assert (ROOT / "rules/captions/samples.rst").read_text().split(".")[0] in page


def test_plain_snakemake_uses_the_locked_environments(tmp_path):
    def snakemake(*arguments, **variables):
        command = [sys.executable, "-m", "snakemake", "--sdm", "conda", "--directory", tmp_path]
        command += [*arguments, "--config", "preset=smoke", "studies=kernel", "devices=cpu"]
        variables = os.environ | conda.provide(conda.cache_folder()) | variables
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    # A dry run builds nothing, and a build that cannot be made ends the run before any job.
    no_cache = {"TFDYNO_CACHE": str(plant(tmp_path / "a-file") / "cache")}
    assert snakemake("--dry-run", **no_cache).returncode == 0
    refused = snakemake(**no_cache)
    assert refused.returncode == 2 and "Traceback" not in refused.stderr
    assert "TFDYNO_CACHE" in refused.stderr and not (tmp_path / "logs").exists()

    said = snakemake().stderr
    assert environments.prefix_of("numba", conda.cache_folder()).name in said
    assert {row["status"] for row in rows(tmp_path).values()} == {"ok"}
    assert not any((tmp_path / ".snakemake/conda").iterdir())
    assert snakemake("--report", "flow.html").returncode == 0


def test_as_a_module_in_another_snakefile(tmp_path):
    (tmp_path / "Snakefile").write_text(
        "module tfdyno:\n"
        f"    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        "    config: {'preset': 'smoke', 'studies': 'kernel', 'devices': 'cpu'}\n"
        "use rule * from tfdyno as tfdyno_*\n"
        "rule mine:\n"
        "    input: rules.tfdyno_all.input\n"
        "    output: 'copy.csv'\n"
        "    shell: 'cp results/results.csv {output}'\n"
    )
    command = [sys.executable, "-m", "snakemake", "mine", "--cores", "all", "--sdm", "conda"]
    variables = os.environ | conda.provide(conda.cache_folder())
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    assert "kernel/smooth/tuned/cpu/256x256" in (tmp_path / "copy.csv").read_text()
