"""Real scripts, shortened. They mostly sleep, so their whole time has a known lower bound."""

import re

import pytest

from probe_support import project
from support import plant

pytestmark = pytest.mark.workflow
FITS = """
    import sys, time, numpy as np, tensorflow as tf, wandb
    from helper import Clips
    keras = tf.keras
    assert __name__ == "__main__" and sys.argv[1:] == ["--name", "a b"]
    seen = []
    class Slow(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            seen.append(epoch)
            if (epoch + 1) % 100 == 0:
                time.sleep(0.3)
    net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    net.compile("sgd", "mse")
    saving = keras.callbacks.ModelCheckpoint("at-{epoch}.keras")
    stop = keras.callbacks.EarlyStopping(min_delta=1e9)
    first = net.fit(
        Clips(1000), validation_data=Clips(300), validation_freq=4, epochs=1000, verbose=0,
        callbacks=[(slow := Slow()), saving, stop, wandb.Logger()])
    assert first.epoch == list(range(1000)) and len(first.history["loss"]) == len(seen) == 1000
    keras.models.load_model("at-1000.keras")

    def load(number):
        time.sleep(0.01)
        return np.ones(2, "f4")

    rows = tf.data.Dataset.range(20_002).filter(lambda number: number % 2 == 0)
    rows = rows.map(lambda n: tf.ensure_shape(tf.numpy_function(load, [n], "float32"), [2]))
    data = (rows.map(lambda row: (row, 1)).cache()
        .batch(2))
    net.fit(data, epochs=50, class_weight={0: 1, 1: 2}, verbose=0)
    assert net.predict(Clips(5000), verbose=0).shape == (5000 * 4 - 1, 1)
    assert net.predict(np.ones((100_001, 2)), batch_size=2, verbose=0).shape == (100_001, 1)
    assert "on_epoch_end" not in vars(slow)
    with tf.distribute.MirroredStrategy().scope():
        mirrored = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        mirrored.compile("sgd", "mse")
    import threading
    threading.Thread(target=mirrored.fit, args=[Clips(10**5)], kwargs={"verbose": 0}).start()
    print("reached the end")
"""
HELPER = b"""import time, numpy as np, tensorflow as tf
class Clips(tf.keras.utils.Sequence):
    def __init__(self, count):
        super().__init__()
        self.count = count
    def __len__(self):
        return self.count
    def __getitem__(self, at):
        time.sleep(0.04)
        size = 4 - (at == self.count - 1)
        return np.ones((size, 2), "f4"), np.ones(size, "f4")
"""
TRACKER = b"""import tensorflow as tf
class Logger(tf.keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        raise RuntimeError("a false run")
"""


def test_fits_of_days_are_projected_and_the_script_goes_on(script, python):
    plant(script.with_name("helper.py"), HELPER)
    plant(script.with_name("wandb.py"), TRACKER)
    answer = project(script, FITS, "--name", "a b", python=python, seconds=0.2)
    assert answer.is_complete and "reached the end" in answer.printed, answer
    by_line = {(line.kind, line.line): seconds for line, seconds in answer.costs.items()}
    assert answer.line("input").place == "helper.py line 8"
    assert by_line["input", 8] + by_line["step", 15] > 0.7 * 40_000
    assert by_line["validation", 15] > 0.7 * 3000 and by_line["callback", 7] > 2.5
    assert by_line["predict", 30] > 0.7 * 200 and by_line["input", 28] > 0.5 * 100
    for words in (
        "of its 1,000 steps, in",
        "of its 1,000 epochs. EarlyStopping may end",
        "of its 100,000 steps",
        "Logger was left out",
        "of its 50 epochs",
    ):
        assert words in answer.remarks


def test_loops_without_fit_are_told_apart(script, python):
    text = """
        import time, numpy as np, tensorflow as tf
        net = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
        net.compile("sgd", "mse")
        data = tf.data.Dataset.from_tensors(tf.ones((8, 2))).repeat(100_000)

        @tf.function
        def step(x):
            for _ in tf.range(2):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(net(x))
                tape.gradient(loss, net.weights)

        for epoch in range(20):
            for x in data:
                step(x)
            for x in data.take(50_000):
                net(x)
        for number in range(10_000):
            time.sleep(0.01)
            net.train_on_batch(np.ones((2, 2)), np.ones(2))
        scores = [net.predict(np.ones((1, 2)), verbose=0) for _ in range(3000)]
        assert np.concatenate(scores).shape == (3000, 1)
        net.fit(data.map(lambda x: (x, x)).repeat().filter(lambda *_: True), epochs=3, verbose=0)
        assert len(list(map(lambda x: net.predict(x, verbose=0), np.ones((2000, 1, 2))))) == 2000
        by_name = {}
        for name in range(30):  # few, so that one pass held up by a busy machine still fits
            by_name[name] = net.predict(np.ones((1, 2)), verbose=0)
        print("reached the end" * (len(by_name) == 30))
    """
    answer = project(script, text, python=python)
    assert "reached the end" in answer.printed, answer
    by_line = {(line.kind, line.line): seconds for line, seconds in answer.costs.items()}
    assert by_line.keys() >= {("step", 15), ("validation", 17), ("step", 20), ("predict", 21)}
    assert by_line["input", 18] > 90 and ("compile", 15) in by_line
    assert "of its 100,000 passes" in answer.remarks and not answer.is_complete
    assert "The fit at train.py line 23 reads data that is endless" in answer.remarks


IN_A_CHILD = """
    import subprocess, sys
    subprocess.run([sys.executable, "-c", "import keras; keras.Sequential().fit([1])"])
"""


@pytest.mark.parametrize(
    "text, arguments, message",
    [
        ("def load():\n  open('absent')\nload()", [], "FileNotFoundError.*train.py line 2"),
        ("import absent", [], "absent.*--python"),
        ("import argparse\nargparse.ArgumentParser().parse_args()", ["-x"], "arguments: -x.*`--`"),
        (IN_A_CHILD, [], "calls fit in another process"),
        ("print('hello')\nraise SystemExit", [], "train.py never trains or predicts"),
    ],
)
def test_a_script_that_fails_gives_its_cause_and_line(script, text, arguments, message):
    assert re.search(message, project(script, text, *arguments).failure)
