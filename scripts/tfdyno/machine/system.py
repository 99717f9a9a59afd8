"""Facts about how a machine is set up. Each is text, and empty where it cannot be known."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tfdyno.machine.hardware import read_system_file
from tfdyno.util.files import nearest_existing
from tfdyno.util.redaction import redacted

_CUDA_FILE = re.compile(
    r"lib(cublas(Lt)?|cudart|cudnn|cufft|cusolver|cusparse|nvrtc|nvJitLink)\.so"
)
_LIBRARY_FOLDERS = ("/usr/local/cuda/lib64", "/usr/lib64", f"/usr/lib/{os.uname()[4]}-linux-gnu")


def governor(root: Path = Path("/")) -> str:
    policies = root.glob("sys/devices/system/cpu/cpufreq/policy*/scaling_governor")
    return ", ".join(sorted({read_system_file(policy).strip() for policy in policies}))


def system_cuda_libraries() -> str:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), home and f"{home}/lib64"]
    return cuda_libraries_in(Path(f) for f in (*folders, *_LIBRARY_FOLDERS) if f)


def cuda_libraries_in(folders: Iterable[Path]) -> str:
    """CUDA's libraries there. With their sizes, since a name may hold only the major version."""
    files = (file for folder in folders for file in sorted(folder.glob("lib*.so*")))
    found = (file.resolve() for file in files if _CUDA_FILE.match(file.name) and file.is_file())
    return ", ".join(dict.fromkeys(f"{file.name} ({file.stat().st_size} B)" for file in found))


def disk(folder: Path, root: Path = Path("/")) -> str:
    """The file system under `folder` and its drive, but not names that a reboot can change."""
    folder = nearest_existing(folder).resolve()
    mounts = {}
    for line in read_system_file(root / "proc/self/mounts").splitlines():
        source, place, kind = line.split()[:3]
        mounts[Path(place.replace(r"\040", " "))] = kind, source
    point = next((path for path in (folder, *folder.parents) if path in mounts), None)
    if not point:
        return ""
    kind, source = mounts[point]
    drive = (root / "sys/class/block" / Path(source).resolve().name).resolve()
    if not (source.startswith("/dev/") and drive.exists()):
        return kind if source == kind else f"{kind} on {redacted(source)}"
    drive = drive.parent if (drive / "partition").exists() else drive

    def read(*names: str) -> str:
        return "".join(read_system_file(drive / name).strip() for name in names)

    parts = [read("device/model", "dm/name"), f"{int(read('size') or 0) * 512 / 1e9:,.0f} GB"]
    if serial := read("wwid", "device/wwid", "serial", "dm/uuid"):
        parts.append(f"id {hashlib.sha256(serial.encode()).hexdigest()[:6]}")
    return f"{kind} on {', '.join(filter(None, parts))}"
