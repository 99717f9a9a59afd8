"""Collects the facts that a measurement depends on. A new fact is one line in a table here."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import cast

from tfdyno.files import digest_files
from tfdyno.measure import gpus, hardware, setup
from tfdyno.measure.study import Study
from tfdyno.runs.fingerprint import Data, Fingerprint, Hardware
from tfdyno.runs.variables import recordable

LIBRARY = Path(__file__).resolve().parents[1]
DISK = "disk"
# No fact may change with a reboot or a new host name.
_HARDWARE: dict[str, Callable[[], object]] = {
    "cpu": hardware.cpu_model,
    "architecture": platform.machine,
    "usable_cores": hardware.usable_cores,
    "memory_gib": lambda: round(hardware.installed_memory() / 2**30),
    "system": lambda: f"{platform.system()} {platform.release()}",
    "gpu": gpus.find_gpus,
}
_SETUP: dict[str, Callable[[], str]] = {
    "CPU governor": setup.governor,
    "system's CUDA libraries": setup.system_cuda_libraries,
}
# An edit to a module or package of these names cannot change what a case does.
_NOT_MEASURING = {"findings", "settings"}


def of_machine() -> Fingerprint:
    return {
        "hardware": cast(Hardware, {key: collect() for key, collect in _HARDWARE.items()}),
        "setup": {label: collect() for label, collect in _SETUP.items()},
        "variables": recordable(os.environ),
    }


def of_job(study: Study, data: Data | None, scratch: Path) -> Fingerprint:
    machine = of_machine()
    if study.times_the_disk:
        machine["setup"][DISK] = setup.disk(scratch)
    return machine | {"libraries": libraries_of(study), "code": code_of(study), "data": data}


def libraries_of(study: Study) -> dict[str, str]:
    """As this Python has them installed."""
    installed = _installed(tuple(sys.path))
    versions = {"python": platform.python_version()}
    for pattern in (*_imported(study.main_libraries), *study.libraries):
        versions |= {n: installed[n] for n in sorted(installed) if fnmatchcase(n, pattern)}
    from_conda = setup.cuda_libraries_in([Path(sys.prefix, "lib")])
    return versions | ({"conda's CUDA libraries": from_conda} if from_conda else {})


def _imported(builds: tuple[str, ...]) -> list[str]:
    """Of several builds of one library, those that no earlier folder of the search path hides."""
    for folder in sys.path:
        if found := [n for n in builds if any(metadata.distributions(name=n, path=[folder]))]:
            return found
    return list(builds)


@cache
def _installed(search_path: tuple[str, ...]) -> dict[str, str]:
    found = [package.metadata for package in metadata.distributions(path=list(search_path))]
    return {re.sub(r"[-_.]+", "-", str(p["Name"])).lower(): p["Version"] for p in reversed(found)}


def code_of(study: Study) -> str:
    return code_digest(("measure", *study.packages, study.folder))


def code_digest(packages: Iterable[str | Path]) -> str:
    found = (file for package in packages for file in sorted((LIBRARY / package).rglob("*.*")))
    files = (file for file in found if file.suffix in (".py", ".ll"))
    return digest_files(
        file for file in files if not {file.stem, file.parent.name} & _NOT_MEASURING
    )


def facts(fingerprint: Fingerprint, study: str, shared: bool) -> dict[str, str]:
    """Each fact as text, under the name by which users hear of it."""
    machine, data = fingerprint["hardware"], fingerprint["data"]
    gpu = machine["gpu"]
    return {
        "processor": f"{machine['cpu']}, {machine['architecture']}",
        "usable cores": str(machine["usable_cores"]),
        "memory": f"{machine['memory_gib']} GiB",
        "system": machine["system"],
        "GPU": "; ".join(gpu["devices"]),
        "GPU driver": gpu["driver"],
        "GPU identity": ", ".join(gpu.get("ids", ())),
        "node": "shared" if shared else "to itself",
        **fingerprint.get("setup", {}),
        **fingerprint.get("variables", {}),
        **fingerprint["libraries"],
        f"measuring code of {study}": fingerprint["code"],
        "data": f"{data['name']} {data['digest']}, filter {data['filter']}" if data else "",
    }
