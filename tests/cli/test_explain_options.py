import venv

import pytest

from support import plant
from tfdyno.explain import contents, pythons
from tfdyno.machine import interpreters
from tfdyno.util.errors import BadRequest

JOB = "def dataset(): pass\n"


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("absent.py", None, "is not a file"),
        ("job.py", "def dataset(:", "cannot be read as Python"),
        ("job.ipynb", "{}", "is damaged, or no notebook"),
        ("job.csv", "a,b", "is no .py, .ipynb or .keras file"),
        ("job.keras", "half of it", "is damaged"),
    ],
)
def test_what_is_no_job_is_refused_before_anything_is_written(
    tfdyno, tmp_path, name, text, message
):
    if text:
        (tmp_path / name).write_text(text)
    answer = tfdyno("explain", name, "--json", status=2)
    assert message in answer.err and not answer.out
    assert [path.name for path in tmp_path.iterdir()] == [name] * bool(text)


@pytest.mark.parametrize("name", ["my job, [1].py", "null: {a}.py"])
def test_it_plans_only_the_job_whatever_its_name(tfdyno, tmp_path, name):
    (tmp_path / name).write_text(JOB)
    out = tfdyno("explain", name, "--dry-run", "--no-conda", "--preset", "smoke").out
    assert "job 12); replicates of each: 3" in out and "training" not in out


def test_a_projects_own_config_is_read_only_for_a_cluster(tfdyno, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "config.yaml").write_text("learning_rate: 0.1")
    tfdyno("explain", "job.py", "--dry-run", "--no-conda")
    tfdyno("explain", "job.py", "--dry-run", "--no-conda", "--directory", ".")
    assert "learning_rate" in tfdyno("explain", "job.py", "--profile", "slurm", status=2).err


def test_the_study_alone_needs_a_job(tfdyno):
    assert "needs job.files" in tfdyno("run", "--study", "job", "--dry-run", status=2).err


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "name the script"),
        (["job.py", "other.py"], "takes one script, and got job.py, other.py"),
        (["job.py", "-m", "other"], "takes one script"),
        (["job.py", "--epochs", "3"], "has no --epochs. A script's own arguments go after `--`"),
        (["job.py", "--python", "absent"], "absent, which is no program"),
        (["job.py", "--python", "true"], "does not answer as a Python does"),
        (["job.py", "--python", "bare"], "bare/bin/python has no TensorFlow"),
    ],
)
def test_a_wrong_command_line_names_its_fix(tfdyno, tmp_path, words, message):
    (tmp_path / "job.py").write_text(JOB)
    venv.create(tmp_path / "bare", symlinks=True)
    assert message in tfdyno("explain", *words, status=2).err
    assert not (tmp_path / ".tfdyno").exists()


def test_the_python_on_the_path_is_taken_only_with_a_tensorflow_that_will_do(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert pythons.on_the_path() is None
    (packages,) = tmp_path.glob("lib/*/site-packages")
    plant(packages / "tensorflow-2.14.0.dist-info/METADATA", b"Name: tensorflow\nVersion: 2.14.0")
    interpreters._installed.cache_clear()
    assert pythons.on_the_path() == str(tmp_path / "bin/python")
    with pytest.raises(BadRequest, match=r"has TensorFlow 2\.14\.0, and 2\.15 is needed"):
        pythons.checked(pythons.on_the_path())


BOTH = "def dataset(): pass\ndef model(): pass\n"
GUARDED = "if __name__ == '__main__':\n  model().fit(dataset())\n"


@pytest.mark.parametrize(
    "text, parts",
    [
        (BOTH, ["dataset", "model"]),
        (BOTH + "class Net:\n  def train_step(self): tf.GradientTape()", ["dataset", "model"]),
        (BOTH + "import argparse\n" + GUARDED, ["dataset", "model"]),
        (BOTH + GUARDED, []),
        ("from data import dataset\nnet.fit(dataset)", []),
        ("import trainer\ntrainer.main()", []),
    ],
)
def test_a_file_that_trains_by_itself_is_run(tmp_path, text, parts):
    file = plant(tmp_path / "job.py", text.encode())
    assert contents.parts_of(file) == parts and not contents.parts_of(file, has_arguments=True)
