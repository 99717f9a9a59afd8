"""The line behind a cost, in the oldest and the newest TensorFlow."""

import subprocess
import sys
import textwrap

import pytest

from probe_support import project

pytestmark = pytest.mark.workflow


def test_a_dense_gradient_and_a_loader_that_waits(script, python):
    text = """
    import time, numpy as np, tensorflow as tf
    from tensorflow import keras
    class Items(keras.utils.Sequence):
        def __len__(self): return 10**4
        def __getitem__(self, at):
            time.sleep(0.08)
            return np.full((8, 4), at), np.ones(8, "f4")
    class Mean(keras.layers.Layer):
        def call(self, x): return tf.reduce_mean(x, [1, 2])
    net = keras.Sequential([
        keras.layers.Embedding(10**6, 32, embeddings_regularizer="l2"),
        Mean()])
    net.compile("sgd", "mse")
    net.fit(np.ones((10**5, 4), int), np.ones(10**5), epochs=int(sys.argv[1]))
    net.fit(Items(), epochs=1 - int(sys.argv[1]))
    """.replace("import time", "import sys, time")
    dense = project(script, text, "1", python=python, seconds=0.3).causes[0]
    assert (dense.name, dense.line) == ("the layer Embedding", 11) and "regularizer" in dense.text
    small = text.replace("10**6", "10**4")
    waits = project(script, small, "0", python=python, seconds=0.5).causes[0]
    assert waits.line == 6 and "mostly waits" in waits.text


def test_a_generator_computes_also_when_it_is_kept_off_the_core(script):
    text = """
    import os, subprocess, sys, tensorflow as tf
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    def rows():
        while True:
            total = sum(n * n for n in range(600_000))
            yield [[1.0]], [1.0]
    data = tf.data.Dataset.from_generator(rows, ("float32", "float32"), ([1, 1], [1]))
    net = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    net.compile("sgd", "mse")
    for _ in range(2):
        subprocess.Popen(["sh", "-c", "while :; do :; done"])
    net.fit(data, steps_per_epoch=10**5, verbose=0)
    """
    cause = project(script, text, seconds=0.5).causes[0]
    assert cause.line == 5 and "It computes" in cause.text


def test_python_that_ends_before_another_thread_could_take_its_lock(script):
    text = """
    import numpy as np, tensorflow as tf
    def load(number):
        total = sum(n * n for n in range(50_000))
        return np.ones(1, "f4")
    def pair(number):
        return (tf.ensure_shape(tf.numpy_function(load, [number], "float32"), [1]),) * 2
    net = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    net.compile("sgd", "mse")
    net.fit(tf.data.Dataset.range(10**6).map(pair).batch(32), verbose=0)
    """
    # A sampler that only sees such calls end finds no cause. The share depends on the load.
    (cause,) = (c for c in project(script, text, seconds=1.5).causes if c.name == "the Python code")
    assert cause.line == 3 and "It computes" in cause.text


def test_no_garbage_is_collected_while_stacks_are_read(script):
    """A finalizer may let a thread of tf.data end meanwhile, and Python 3.11 then crashes."""
    text = """
    import gc, sys, time, traceback
    from tfdyno.probe.sampling import sampling
    within = set()
    def note(phase, details):
        within.update(frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe()))
    def rows():
        while True:
            yield time.sleep(0.01)
    gc.callbacks.append(note)
    gc.set_threshold(1)
    with sampling(only_input=True) as samples:
        while not samples.input:
            next(rows())
    print("<module>" in within, "take_input" in within, gc.isenabled())
    """
    script.write_text(textwrap.dedent(text))
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=60)
    assert printed == "True False True\n"


def test_a_generator_that_keeps_the_step_from_the_lock_is_the_cost(script):
    text = """
    import numpy as np, tensorflow as tf
    def batches():
        while True:
            total = sum(n * n for n in range(400_000))
            yield np.ones((4, 2)), np.ones(4)
    net = tf.keras.Sequential([tf.keras.Input([2]), tf.keras.layers.Dense(1)])
    net.compile("sgd", "mse", metrics=["mae", "mape", "msle"])
    net.fit(batches(), steps_per_epoch=10**5, verbose=1)
    """
    seen = project(script, text, seconds=1.5)
    assert seen.causes[0].line == 4 and seen.seconds("input") > seen.seconds("step")
