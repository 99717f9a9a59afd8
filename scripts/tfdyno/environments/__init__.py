"""The locked environments of envs/: which one a job gets, and where it is built.

Jobs import this module with few packages, so what builds an environment is imported late.
"""

from collections.abc import Mapping
from pathlib import Path

from tfdyno.environments.platforms import require_supported_platform as require_supported_platform
from tfdyno.machine import gpus
from tfdyno.machine.description import Hardware
from tfdyno.util.files import digest_files
from tfdyno.util.installation import ROOT

# The GPU's preprocessing is no study, but chooses its environment like one.
GPU_FILTER = {"cpu": "numba", "gpu": "numba-cuda"}
# By environment and architecture. TensorFlow has no CUDA on Arm, and conda-forge's PyTorch is
# locked for x86-64 only.
SUBSTITUTES = {
    ("tensorflow-cuda", "aarch64"): "tensorflow",
    ("torch", "aarch64"): "torch-cuda",
    ("torch", "arm64"): "torch-metal",
}


def file_of(name: str) -> str:
    return str(ROOT / "envs" / f"{name}.yaml")


def digest_of(name: str) -> str:
    """Of its definition and all its locks."""
    return digest_files(sorted((ROOT / "envs").glob(f"{name}.*")))


def prefix_of(name: str, cache: Path) -> Path:
    """The folder in which the locked environment `name` is, or will be. It builds nothing."""
    from tfdyno.environments import build

    folder = cache / "envs"
    return build.find(Path(file_of(name)), folder) or folder / f"{name}-{digest_of(name)}"


def provide(name: str, cache: Path) -> Path:
    """The folder of the locked environment `name`, which is built first if need be."""
    from tfdyno.environments import build

    prefix = prefix_of(name, cache)
    build.provide(Path(file_of(name)), prefix, cache)
    return prefix


def for_job(choices: Mapping[str, str], device: str, machine: Hardware) -> str:
    """One of a study's `choices`. Without a usable GPU it is the CPU's, to download no CUDA."""
    gpu, name = machine["gpu"], choices["cpu"]
    if device == "gpu" and gpu["state"] == gpus.PRESENT:
        name = choices.get("metal" if gpus.is_apple(gpu) else "gpu", name)
    return SUBSTITUTES.get((name, machine["architecture"]), name)


def for_source(source: str) -> str:
    # The report's has pandas.
    return {"tfds": "tfds", "csv": "report", "folder": "images"}.get(source, "numba")
