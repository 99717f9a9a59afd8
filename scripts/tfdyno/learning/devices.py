"""TensorFlow's devices, by the names that cases and results use."""

import tensorflow as tf

from tfdyno.errors import TfdynoError

HOST = "/CPU:0"


def find(kind: str) -> str:
    devices = tf.config.list_logical_devices(kind.upper())
    if not devices:
        raise TfdynoError(
            "the driver shows a GPU, but TensorFlow cannot use it. "
            "Check that the driver supports CUDA 12; TensorFlow's own reason is in the log"
        )
    return devices[0].name


def short_name(device: str) -> str:
    spec = tf.DeviceSpec.from_string(device)
    name = f"{spec.device_type}:{spec.device_index}".lower()
    return "cpu" if name == "cpu:0" else name
