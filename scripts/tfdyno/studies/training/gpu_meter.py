"""A GPU's load, energy and throttling while it trains, through NVML."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import Any

_INTERVAL = 0.05
# NVML's reasons for a lowered clock: power cap, hardware slowdown, heat (two), power brake.
_THROTTLING = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


class GpuMeter:
    """Leaves out whatever this GPU or its driver does not report."""

    def __init__(self, nvml: Any) -> None:
        self._nvml = nvml
        # The job orders devices by PCI address, as NVML does.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
        if visible.isdigit():
            self._gpu = nvml.nvmlDeviceGetHandleByIndex(int(visible))
        else:
            self._gpu = nvml.nvmlDeviceGetHandleByUUID(visible)
        self._samples: dict[str, list[float]] = {}

    @classmethod
    def find(cls) -> "GpuMeter | None":
        try:
            import pynvml

            pynvml.nvmlInit()
            return cls(pynvml)
        except Exception as error:  # the timing is as good without it
            print(f"no readings from NVML: {error!r}", file=sys.stderr)
            return None

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def poll() -> None:
            while not done.wait(_INTERVAL):
                self._sample()

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _sample(self) -> None:
        nvml, gpu = self._nvml, self._gpu
        readers = {
            "gpu_utilisation": lambda: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100,
            "gpu_watts": lambda: nvml.nvmlDeviceGetPowerUsage(gpu) / 1000,
            "gpu_throttled": lambda: bool(
                nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu) & _THROTTLING
            ),
        }
        for name, read in readers.items():
            with suppress(nvml.NVMLError):
                reading = float(read())
                self._samples.setdefault(name, []).append(reading)

    def values(self, epoch_seconds: float) -> dict[str, list[float]]:
        means = {name: fmean(samples) for name, samples in self._samples.items()}
        if "gpu_watts" in means:
            means["gpu_joules"] = means.pop("gpu_watts") * epoch_seconds
        return {name: [mean] for name, mean in means.items()}
