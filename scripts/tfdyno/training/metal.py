"""Works around tensorflow-metal's fusion of MatMul, BiasAdd and Relu, which leaves out the Relu.

See tensorflow/tensorflow#61650 and #62137. The fault is tried for, so a mended plugin is left
alone. So is a model without those three in a row, since it would lose fusions that are right.
"""

from functools import cache, wraps
from typing import Any

import numpy as np
import tensorflow as tf

from tfdyno.measure.cases import LABEL, Note
from tfdyno.training import devices
from tfdyno.util.errors import TfdynoError

# The plugin fuses in an optimizer of its own, which `remapping` alone does not reach.
_FUSION_OFF = {"use_plugin_optimizers": False, "remapping": False}
_FAULT = (
    "In graph mode, tensorflow-metal fuses MatMul, BiasAdd and Relu and gets a wrong result "
    "(tensorflow/tensorflow#61650), so a Dense layer with relu trains wrongly, with no error."
)
_LABEL = Note(
    LABEL,
    f"{_FAULT} Such models were measured with that fusion off. Do the same before you train: "
    f"tf.config.optimizer.set_experimental_options({_FUSION_OFF}).",
    "fusion off",
)
_applied: set[Note] = set()


def labels() -> list[Note]:
    """For the replicate of a graph. The switch is the whole process's."""
    return list(_applied)


def guard(model: Any, method: str = "train_step") -> None:
    """Before the model's first step, whose graph is traced before it is optimized."""
    if not (device := devices.apple_gpu()) or not _fused_wrongly_at_first(device):
        return
    usual = getattr(model, method)

    @wraps(usual)
    def guarded(*arguments: Any, **named: Any) -> Any:
        result = usual(*arguments, **named)
        _turn_off_if_needed(device)
        return result

    setattr(model, method, guarded)


@tf.autograph.experimental.do_not_convert
def _turn_off_if_needed(device: str) -> None:
    if _applied or tf.executing_eagerly() or not _has_dense_relu(tf.compat.v1.get_default_graph()):
        return
    with tf.init_scope():
        tf.config.optimizer.set_experimental_options(_FUSION_OFF)
        if _fuses_wrongly(device):
            raise TfdynoError(f"{_FAULT} Turning fusion off did not help. Train on the CPU")
    _applied.add(_LABEL)


def _has_dense_relu(graph: Any) -> bool:
    definition = graph.as_graph_def()
    for nodes in (definition.node, *(f.node_def for f in definition.library.function)):
        by_name = {node.name: node for node in nodes}
        found = [node for node in nodes if node.op == "Relu"]
        for kind in ("BiasAdd", "MatMul"):
            inputs = (_first_input(node, by_name) for node in found)
            found = [node for node in inputs if node and node.op == kind]
        if found:
            return True
    return False


def _first_input(node: Any, by_name: dict[str, Any]) -> Any:
    """Past any Identity, which TensorFlow removes before the plugin sees the graph."""
    source = by_name.get(node.input[0].partition(":")[0])
    return _first_input(source, by_name) if source and source.op == "Identity" else source


def _fuses_wrongly(device: str) -> bool:
    def dense(x: Any, kernel: Any, bias: Any) -> Any:
        return tf.nn.relu(tf.nn.bias_add(tf.matmul(x, kernel), bias))

    x, kernel = np.random.default_rng(0).standard_normal((2, 32, 32), np.float32)
    with tf.device(device):
        result = tf.function(dense, autograph=False)(*map(tf.constant, (x, kernel, x[0])))
    return not np.allclose(result, np.maximum(x @ kernel + x[0], 0), atol=0.1)


_fused_wrongly_at_first = cache(_fuses_wrongly)
