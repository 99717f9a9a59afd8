"""Each private name of TensorFlow and Keras, in their oldest and their newest versions.

Those of `path_takers` are also put to use in test_containment.py.
"""

import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.workflow
CHECKS = """
import functools, importlib, pkgutil, queue, sys, threading, time
import numpy as np, tensorflow as tf, keras
import tfdyno.explain.parts, tfdyno.explain.runner, tfdyno.measure.worker, tfdyno.probe
from tfdyno.probe import private
from tfdyno.training import iterators
from tfdyno.util.redaction import redacted

for module in pkgutil.walk_packages(tfdyno.probe.__path__, "tfdyno.probe."):
    importlib.import_module(module.name)
assert redacted("token='abcdef123'") == "token='***'"

named = private.FUNCTION, private.ITERATOR, private.PYTHON_CALL
for target in (*named, *private.path_takers(*"rwdm")):
    module, _, path = target.partition(":")
    assert callable(functools.reduce(getattr, path.split("."), sys.modules[module])), target

assert hasattr(sys.modules["tensorflow.python.ops.gen_dataset_ops"], private.NEXT_ELEMENT)
assert private.has_onednn() in (True, False)

inner = keras.Sequential([keras.layers.Dense(1)])
net = keras.Sequential([keras.Input((2,)), inner])
assert not private.is_compiled(net)
net.compile("adam", "mse", steps_per_execution=2)
assert private.is_compiled(net) and private.keras_of(net) is keras
order = private.layers_of(net)
assert order[0] is net and order.index(inner) < order.index(inner.layers[0])
assert tf.nest.flatten(private.symbolic_inputs_of(net))[0].shape[1] == 2
assert getattr(net, private.IS_VALIDATED)(1, 2) and not getattr(net, private.IS_VALIDATED)(0, 2)

owner, name = private.steps_generator(keras)
real, handlers = getattr(owner, name), []
setattr(owner, name, lambda handler: handlers.append(handler) or real(handler))
net.fit(np.ones((9, 2)), np.ones(9), batch_size=2, verbose=0)
assert private.executions_of(handlers[-1]) == 3
private.end_epoch(handlers[-1])
assert len(private.variables_of(net.optimizer)) >= 5

twin = private.twin_of(net)
twin.steps_per_execution = 8
assert int(net.steps_per_execution) == 2 and twin.train_function is None
assert twin.weights[0] is net.weights[0]

source = tf.data.Dataset.range(3)
mapped = source.map(tf.square)
assert private.inputs_of(mapped) == [source]
assert "Square" in {op.type for graph in private.graphs_of(mapped) for op in graph.get_operations()}
iterators.restart(iterator := iter(source), tf.data.Dataset.range(7, 9))
assert next(iterator) == 7

restart, released = iterators.restart, queue.Queue()
iterators.restart = lambda *given: released.put(restart(*given) or threading.current_thread())
iterator = iterators.with_quick_release(iter(mapped), mapped)
time.sleep(0.2)
del iterator
assert released.get(timeout=30) is not threading.current_thread()

with tf.distribute.MirroredStrategy().scope():
    assert not isinstance(private.plain_variable(1.0), tf.distribute.DistributedValues)
branching = private.unconverted(lambda x: 1 if x > 0 else 2)
try:
    tf.function(lambda x: branching(x))(tf.constant(1))
except tf.errors.OperatorNotAllowedInGraphError:
    print("all there")
"""


def test_the_private_names_are_there_and_a_worker_needs_no_further_package(python, tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    command = [python, "-B", tmp_path / "checks.py"]
    variables = {"PYTHONPATH": str(ROOT / "scripts"), "HOME": str(tmp_path)}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.stdout == "all there\n", done.stderr[-2000:]
