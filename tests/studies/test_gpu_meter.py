"""NVML's answers are made up, but its functions have the real names and signatures."""

import threading
from unittest.mock import create_autospec

import pynvml
import pytest

from tfdyno.studies.training.gpu_meter import GpuMeter


@pytest.fixture
def nvml():
    library = create_autospec(pynvml)
    library.NVMLError = pynvml.NVMLError
    library.nvmlDeviceGetUtilizationRates.return_value.gpu = 80
    library.nvmlDeviceGetPowerUsage.return_value = 250_000
    return library


def watch(nvml, reasons):
    was_read = threading.Event()

    def read(gpu):
        was_read.set()
        return reasons

    nvml.nvmlDeviceGetCurrentClocksThrottleReasons.side_effect = read
    meter = GpuMeter(nvml)
    with meter.watching():
        assert was_read.wait(30)
    return meter.values(epoch_seconds=2)


def test_load_energy_and_throttling_of_the_measured_gpu(nvml, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,0")
    values = watch(nvml, pynvml.nvmlClocksEventReasonSwThermalSlowdown)
    assert values == {"gpu_utilisation": [0.8], "gpu_joules": [500], "gpu_throttled": [1]}
    nvml.nvmlDeviceGetHandleByIndex.assert_called_once_with(3)


def test_an_idle_clock_is_no_throttling_and_a_missing_reading_is_left_out(nvml):
    nvml.nvmlDeviceGetPowerUsage.side_effect = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    values = watch(nvml, pynvml.nvmlClocksEventReasonGpuIdle)
    assert values == {"gpu_utilisation": [0.8], "gpu_throttled": [0]}
