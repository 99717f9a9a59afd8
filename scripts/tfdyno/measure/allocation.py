"""What a job was given by a cluster's scheduler."""

import os
import platform
import subprocess
from dataclasses import dataclass

from tfdyno.measure.gpus import GRANTED_VARIABLE


@dataclass(frozen=True)
class Allocation:
    on_cluster: bool = False
    exclusive: bool = True
    gpus: int = 0
    gpu_index: int = 0  # which of them to measure
    scratch: str | None = None

    def enter(self) -> None:
        """Narrow this process to the GPU that it measures."""
        if not self.gpus:
            return
        os.environ[GRANTED_VARIABLE] = "1"
        granted = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(self.gpus))))
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(granted.split(",")[self.gpu_index :][:1])

    def is_shared(self) -> bool:
        """Asks Slurm, since a partition can overrule `--exclusive` in silence."""
        if not self.on_cluster:
            return False
        command = ["squeue", "--noheader", "--format=%h", f"--job={os.environ.get('SLURM_JOB_ID')}"]
        try:
            answer = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
        except (OSError, subprocess.TimeoutExpired):
            answer = ""
        return answer.strip() != "NO" if answer.strip() else not self.exclusive


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or platform.node()
