"""What Slurm says about its nodes."""

import re
import subprocess
from dataclasses import dataclass

from tfdyno.errors import BadRequest, last_line

_FIELDS = "%N|%P|%c|%m|%G|%f|%t|%l|%a"
_OUT_OF_SERVICE = ("down", "drain", "drng", "fail", "futr", "inval", "maint", "unk")


@dataclass(frozen=True)
class Node:
    """A node as one partition offers it."""

    name: str
    partition: str
    is_default: bool
    cpus: int
    memory_mb: int
    gpus: dict[str, int]  # by type, which may be empty
    features: frozenset[str]
    trouble: str  # empty if it takes jobs
    most_minutes: int | None

    def gpu_count(self, kind: str | None) -> int:
        return self.gpus.get(kind, 0) if kind else sum(self.gpus.values())

    def meets(self, constraint: str | None) -> bool:
        """Leaves anything beyond plain `&` and `|` to Slurm."""
        if not constraint or re.search(r"[\[(*]", constraint):
            return True
        return any({*re.split("[&,]", part)} <= self.features for part in constraint.split("|"))


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30)
    except FileNotFoundError:
        raise BadRequest(
            f"{command[0]} is not on the PATH. Start on the cluster's login node, "
            "or leave out --profile slurm."
        ) from None
    except subprocess.TimeoutExpired:
        raise BadRequest(f"{command[0]} gets no answer. Check that Slurm is up.") from None


def nodes() -> list[Node]:
    answer = _ask("sinfo", "--noheader", "--Node", f"--format={_FIELDS}")
    if answer.returncode:
        raise BadRequest(f"sinfo fails ({last_line(answer.stderr)}). Check that Slurm is up.")
    return [parse_node(line) for line in answer.stdout.splitlines() if "|" in line]


def has_accounting() -> bool:
    return _ask("sacctmgr", "--noheader", "list", "cluster").returncode == 0


def parse_node(line: str) -> Node:
    name, partition, cpus, memory, gres, features, state, limit, availability = line.split("|")
    gpus: dict[str, int] = {}
    for kind, count in re.findall(r"(?:^|,)gpu:(?:([^:,]+):)?(\d+)(?=[(,]|$)", gres):
        gpus[kind] = gpus.get(kind, 0) + int(count)
    trouble = state if state.startswith(_OUT_OF_SERVICE) or state.endswith("*") else ""
    return Node(
        name,
        partition.rstrip("*"),
        partition.endswith("*"),
        int(cpus.rstrip("+")),
        int(memory.rstrip("+")),
        gpus,
        frozenset(features.split(",")),
        trouble or ("" if availability == "up" else f"in a partition that is {availability}"),
        _minutes(limit),
    )


def _minutes(limit: str) -> int | None:
    if not (match := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)):
        return None
    days, hours, minutes = (int(part or 0) for part in match.groups())
    return max(1, (days * 24 + hours) * 60 + minutes)
