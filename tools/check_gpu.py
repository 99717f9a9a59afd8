"""Test and measure a GPU in under 8 minutes, without TensorFlow or conda.

It needs NumPy, Numba, numba-cuda, CuPy, nvidia-ml-py and pytest.
With PyTorch it also measures the limits, and with Keras and JAX or PyTorch it trains.
Writes a run file, which `tfdyno report` opens on any machine, and a log.
"""

import argparse
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import cast

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))  # tfdyno need not be installed

from tfdyno.machine import gpu_setup, gpus  # noqa: E402
from tfdyno.machine.hardware import usable_cores  # noqa: E402
from tfdyno.measure.cases import FAILED, OK, PENDING, SKIPPED  # noqa: E402
from tfdyno.results import history  # noqa: E402
from tfdyno.results.runs import Check, Measurement, Run  # noqa: E402
from tfdyno.studies import STUDIES, STUDY_PARTS  # noqa: E402
from tfdyno.studies.kernel.settings import KernelSettings  # noqa: E402
from tfdyno.studies.limits.settings import LimitsSettings  # noqa: E402
from tfdyno.studies.study import Context  # noqa: E402
from tfdyno.studies.training.settings import Backend, Mode, TrainingSettings  # noqa: E402
from tfdyno.util.errors import BadRequest, last_line  # noqa: E402
from tfdyno.util.streams import tell  # noqa: E402
from tfdyno.workdir import invocation, paths  # noqa: E402
from tfdyno.workdir.store import Store  # noqa: E402
from tfdyno.workflow import job  # noqa: E402

# The most seconds of each step. The studies share what is left of the whole.
_WHOLE, _TESTS, _SANITIZER = 460, 120, 45
_USUAL_MODE: dict[Backend, Mode] = {"jax": "xla", "torch": "eager"}  # as Keras chooses it
_PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short")
_KERNEL_CHECKS, _ARRAY_CHECKS = (f"{ROOT}/tests/kernels/{n}_checks.py" for n in ("gpu", "array"))
# By the sanitizer's tool, the tests that it watches. It slows a kernel a hundredfold.
_SANITIZED = {"memcheck": "not large and not cupy", "racecheck": "variants and shared"}
_TARGET = "local"


@dataclass(frozen=True)
class Steps:
    log: Path
    scratch: Path
    deadline: float

    def run(self, title: str, command: Sequence[str], most: float = _WHOLE) -> Check:
        seconds = min(most, self.deadline - time.monotonic())
        if seconds < 1:
            return Check(title, FAILED, "no time was left for it")
        tell(f"{title} ...")
        with self.log.open("a+", errors="replace") as log:
            print(f"--- {title}", file=log, flush=True)
            began = log.tell()
            status = _run_for(seconds, command, self.scratch, log.fileno())
            log.seek(began)
            output = log.read()
        if status is None:
            return Check(title, FAILED, f"it took over {seconds:.0f} s. See {self.log.name}")
        if "Device not supported" in output:
            return Check(title, SKIPPED, "compute-sanitizer does not support this GPU or sandbox")
        summary = last_line(output).strip("= ")
        return (
            Check(title, FAILED, f"{summary}. See {self.log.name}") if status else Check(title, OK)
        )


def _run_for(seconds: float, command: Sequence[str], folder: Path, log: int) -> int | None:
    """Its exit status, or None if the time ran out."""
    process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _tests(steps: Steps) -> Iterator[Check]:
    command = [*_PYTEST, _KERNEL_CHECKS, _ARRAY_CHECKS]
    yield steps.run("The GPU tests pass", command, _TESTS)
    folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"]
    sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    for tool, tests in _SANITIZED.items():
        title = f"compute-sanitizer's {tool} finds nothing"
        if not sanitizer:
            yield Check(title, SKIPPED, "compute-sanitizer is not installed")
            continue
        # Numba learns what the driver can do from calls that fail, which is no fault.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        command = [sanitizer, *options, *_PYTEST, _KERNEL_CHECKS, "-k", tests]
        yield steps.run(title, command, _SANITIZER)


@dataclass(frozen=True)
class Task:
    part: str  # of a study
    device: str
    settings: object
    replicates: int
    weight: int = 1  # its share of the time for the GPU


def _tasks(is_small: bool) -> list[Task]:
    """The GPU's first. The CPU's rows only put them in scale, and get the time that is left."""
    kernel = KernelSettings([256, 2048, 10_000], all_variants=True, seconds=0.3)
    limits = LimitsSettings(backends=["torch"])
    training = TrainingSettings(models=["resnet50@gpu", "cnn"], seconds=1.5)
    if is_small:
        kernel = replace(kernel, sizes=[64], digits=10, seconds=0.01)
        limits = replace(limits, size=10**6, seconds=0.01)
        training = TrainingSettings(models=["mlp"], steps=2, seconds=0.01)
    found = [name for name in _USUAL_MODE if find_spec("keras") and find_spec(name)]
    tasks = [Task("kernel", "gpu", kernel, 4, weight=4)]
    tasks += [Task("limits_torch", "gpu", limits, 3)] if find_spec("torch") else []
    for name in found:
        own = replace(training, backends=[name], modes=[_USUAL_MODE[name]])
        tasks.append(Task(f"training_{name}", "gpu", own, 2, weight=3))
    tasks += [replace(task, device="cpu") for task in tasks if task.part != "limits_torch"]
    return [replace(task, replicates=1) for task in tasks] if is_small else tasks


def _studies(steps: Steps, run: str, tasks: Sequence[Task]) -> Iterator[Measurement]:
    for at, task in enumerate(tasks):
        weights = sum(later.weight for later in tasks[at:] if later.device == "gpu") or task.weight
        most = (steps.deadline - time.monotonic()) * task.weight / weights
        yield from _study(steps, run, task, most)


def _study(steps: Steps, run: str, task: Task, most: float) -> Iterator[Measurement]:
    study, device, began = STUDY_PARTS[task.part], task.device, time.monotonic()
    given = json.dumps(vars(task.settings) | {"replicates": task.replicates, "timeout": 120})
    options = ["--device", device, "--target", _TARGET, "--settings", given]
    command = [sys.executable, f"{ROOT}/scripts/study_{task.part}.py", *options]
    title = f"The study {task.part} on the {device.upper()}"
    ended = steps.run(title, command + ["--synthetic"] * bool(study.data), most)
    is_out_of_time = time.monotonic() - began > most - 1
    folder = paths.STORE.format(target=_TARGET, study=task.part, device=device)
    for case in study.cases(task.settings, Context(device, cores=usable_cores())):
        stored = Store(steps.scratch / folder).load(case)
        row = stored.measurement if stored else Measurement(case, _TARGET, "", run, {})
        if row.status == PENDING and row.replicates:
            row.status = OK
        elif row.status == PENDING:
            is_optional = is_out_of_time and (task.part, device) != ("kernel", "gpu")
            row.status, row.reason = SKIPPED if is_optional else FAILED, ended.reason
        yield row


def _figures(rows: Sequence[Measurement], settings: KernelSettings) -> Iterator[str]:
    times = {
        (row.case.variant, row.case.size): geometric_mean(r.seconds for r in row.replicates)
        for row in rows
        if row.status == OK and row.case.device == "gpu" and row.case.workload == "smooth"
    }
    image, digits = "x".join([str(max(settings.sizes))] * 2), f"{settings.digits}x28x28"
    for size, other, target in ((image, "copy", 0.9), (image, "cupy", 1), (digits, "copy", 0.7)):
        share = "unmeasured"
        if {("tuned", size), (other, size)} <= times.keys():
            share = f"{times[other, size] / times['tuned', size]:.0%}"
        yield f"tuned at {size}, against the rate of {other}: {share} (target {target:.0%})"
    for row in (row for row in rows if row.status == OK and row.case.study != "kernel"):
        rate = geometric_mean(r.work / r.seconds for r in row.replicates)
        yield f"{row.case.key}: {rate:,.1f} {row.replicates[0].unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-check"), metavar="FOLDER")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to see that it works")
    arguments, started = parser.parse_args(), time.monotonic()
    if (gpu := gpus.find_gpus())["state"] != gpus.PRESENT or gpus.is_apple(gpu):
        raise BadRequest(f"this needs an NVIDIA GPU: {gpu['reason'] or 'it is an Apple one'}.")
    tasks = _tasks(arguments.small)
    name = os.environ[invocation.RUN_VARIABLE] = invocation.new_name()
    os.environ.update(gpu_setup.variables(os.environ))
    folder = arguments.output.expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="tfdyno-") as scratch:
        steps = Steps(folder / f"{name}.log", Path(scratch), started + _WHOLE)
        checks = list(_tests(steps))
        rows = list(_studies(steps, name, tasks))
    config = {"preset": "quick", "replicates": min(task.replicates for task in tasks)}
    config |= {STUDY_PARTS[task.part].name: vars(task.settings) for task in tasks}
    studies = {study.name: study.declaration for study in STUDIES.values()}
    history.add(folder, Run(name, platform.node(), config, rows, checks, studies=studies))

    failures = [row for row in rows if row.status == FAILED]
    for check in checks:
        tell(f"{check.status}: {check.name}{': ' * bool(check.reason)}{check.reason}")
    for reason in dict.fromkeys(row.reason for row in failures):
        keys = [row.case.key for row in failures if row.reason == reason]
        tell(f"failed: {keys[0]}{f' and {len(keys) - 1} more' * (len(keys) > 1)}: {reason}")
    for line in _figures(rows, cast(KernelSettings, tasks[0].settings)):
        tell(line)
    tell(f"run file: {folder / name}.json\nOpen it with `tfdyno report FILE --output report.html`.")
    if failures or any(check.status == FAILED for check in checks):
        sys.exit(1)


if __name__ == "__main__":
    job.run(main)
