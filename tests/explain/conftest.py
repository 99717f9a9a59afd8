import builtins
import sys
import textwrap

import pytest

from tfdyno.probe import loops, rewriting
from tfdyno.studies import job
from tfdyno.studies.study import Context

HEAD = "import keras, random\nimport numpy as np\nimport tensorflow as tf\nD = tf.data.Dataset\n"


@pytest.fixture(autouse=True)
def as_in_a_worker(monkeypatch):
    monkeypatch.setattr(builtins, rewriting.NAME, loops, raising=False)
    monkeypatch.setattr(rewriting, "SOURCES", {})
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def case_of(tmp_path, monkeypatch):
    """Writes a script, whose own text starts at line 5, and gives one of its cases."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)

    def make(text, name="job.py"):
        if text:
            (tmp_path / name).write_text(HEAD + textwrap.dedent(text).lstrip("\n") + "\n")
        settings = job.JobSettings([str(tmp_path / name)], batch_size=4, seconds=0.01)
        return job.STUDY.cases(settings, Context(digests=job.STUDY.digests(settings)))[0]

    return make


@pytest.fixture
def bench_of(tf, case_of):
    from tfdyno.explain.bench import Bench
    from tfdyno.explain.loading import Script

    def make(*arguments):
        case = case_of(*arguments)
        return Bench(case, Script.load(case.settings))

    return make
