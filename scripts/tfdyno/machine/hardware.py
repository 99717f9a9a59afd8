"""The processor and memory that this process may use."""

from __future__ import annotations

import math
import os
import platform
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it needs Python 3.11
    from tfdyno.machine.description import Hardware


def in_brief(described: Hardware) -> str:
    """The processor, its cores and the GPUs, in one line."""
    models = Counter(described["gpu"]["devices"])
    gpu = "; ".join(f"{n} × " * (n > 1) + model for model, n in models.items()) or "no usable GPU"
    cores = described["usable_cores"]
    return f"{described['cpu']}, {cores} usable core{'s' * (cores > 1)}, {gpu}"


def cpu_model() -> str:
    if platform.system() == "Darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    info = read_system_file(Path("/proc/cpuinfo"))
    fields = dict(reversed(re.findall(r"^(.+?)\s*: (.+)$", info, re.MULTILINE)))
    name = fields.get("model name") or platform.machine()
    # Hypervisors give several generations one name, and Arm has no name at all.
    codes = ("cpu family", "model", "CPU implementer", "CPU part")
    detail = ", ".join(f"{code.split()[-1]} {fields[code]}" for code in codes if code in fields)
    return f"{name} ({detail})" if detail else name


def seconds_waited_for_cores() -> float:
    """For which this process's threads were ready to run, and did not. 0 except on Linux."""
    counts = map(read_system_file, Path("/proc/self/task").glob("*/schedstat"))
    return sum(int(text.split()[1]) for text in counts if text) / 1e9


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(allowed or 1, own_cpu_quota())))


def own_cpu_quota() -> float:
    return cpu_quota(Path("/sys/fs/cgroup"), read_system_file(Path("/proc/self/cgroup")))


def cpu_quota(root: Path, membership: str) -> float:
    """The cores' worth of time that control groups allow, as in `docker run --cpus`."""
    quotas = [
        " ".join(
            read_system_file(root / "cpu" / group / f"cpu.cfs_{part}_us")
            for part in ("quota", "period")
        )
        for group in _own_groups(membership, "cpu")
    ]
    quotas += [read_system_file(root / folder / "cpu.max") for folder in _own_groups(membership)]
    matches = (re.fullmatch(r"(\d+)\s+(\d+)\s*", quota) for quota in quotas)
    return min((int(match[1]) / int(match[2]) for match in matches if match), default=math.inf)


def usable_memory() -> int:
    """In bytes, within the control groups' limit, as in `docker run --memory`."""
    membership = read_system_file(Path("/proc/self/cgroup"))
    return int(min(installed_memory(), memory_limit(Path("/sys/fs/cgroup"), membership)))


def memory_limit(root: Path, membership: str) -> float:
    files = [root / group / "memory.max" for group in _own_groups(membership)]
    files += [
        root / "memory" / g / "memory.limit_in_bytes" for g in _own_groups(membership, "memory")
    ]
    limits = (read_system_file(file).strip() for file in files)
    return min(map(int, filter(str.isdecimal, limits)), default=math.inf)


def installed_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def kills_for_memory() -> int:
    """How many processes Linux has killed for lack of memory, in any control group."""
    found = re.search(r"^oom_kill (\d+)", read_system_file(Path("/proc/vmstat")), re.MULTILINE)
    return int(found[1]) if found else 0


def _own_groups(membership: str, controller: str = "") -> Iterator[Path]:
    """The groups that `membership`, the text of /proc/self/cgroup, names, and their parents.

    Version 1 has a line for each controller, and version 2 names none.
    """
    yield Path()
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)", membership):
        if controller in controllers.split(","):
            yield from (Path(group), *Path(group).parents)


def read_system_file(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or platform.node()


def has_bfloat16() -> bool:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "hw.optional.arm.FEAT_BF16"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() == "1"
    return bool(re.search(r"\b(avx512_|amx_)?bf16\b", read_system_file(Path("/proc/cpuinfo"))))


def last_cache_bytes() -> int:
    """Of the last-level caches of the usable cores together. 0 where it is unknown."""
    sizes = {}
    for core in os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ():
        for last in sorted(Path(f"/sys/devices/system/cpu/cpu{core}/cache").glob("index*"))[-1:]:
            kilobytes = re.findall(r"\d+", read_system_file(last / "size"))
            sizes[read_system_file(last / "shared_cpu_list")] = 1024 * sum(map(int, kilobytes))
    return sum(sizes.values())
