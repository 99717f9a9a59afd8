import sys

import pytest

from git_support import commit
from support import plant, tree
from tfdyno.versus import request


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--new", "XLA_FLAGS=x"], "write env.XLA_FLAGS=x"),
        (["--new", "cores"], "is not KEY=VALUE"),
        (["--new", "env.=1"], "is not KEY=VALUE"),
        (["--new", "env.A B=1"], "is not KEY=VALUE"),
        (["--base", "cores=0"], "give a number from 1 to"),
        (["--base", "cores=99999"], "give a number from 1 to"),
        (["--base", "cores=1", "--base", "Cores=1"], "has cores twice"),
        (["--new", "python=absent"], "no such program"),
        (["--new", "python="], "no such program"),
        (["--new", "python=true"], "does not answer as a Python does"),
        (["--new", "pip=--target=x six"], "give requirements and no options"),
        (["--new", "pip="], "give requirements and no options"),
        (["--profile", "slurm"], "srun --exclusive tfdyno versus"),
        (["--study", "kernel", "--set", "devices=gpu"], "these cases need a GPU"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_made(
    tfdyno, tmp_path, monkeypatch, words, cause
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    answer = tfdyno("versus", "--json", *words, status=2)
    assert cause in answer.err and not answer.out and not tree(tmp_path)


def test_a_setup_as_people_type_it():
    typed = ["ENV.xla=--a=1 $(b)", "env.EMPTY=", "", " Cores = 1", f"python={sys.prefix}"]
    asked = request.read("new", [*typed, "pip=keras == 3.9.* numpy>=2, <3", "pip=six"])
    assert asked.variables == {"xla": "--a=1 $(b)", "EMPTY": ""}
    assert (asked.cores, asked.python) == (1, f"{sys.prefix}/bin/python")
    assert asked.requirements == ["keras==3.9.*", "numpy>=2,<3", "six"]


def test_a_dry_run_lists_the_cases(tfdyno, tmp_path):
    chosen = "training={models: mlp, modes: graph}"
    words = ("--study", "training", "--set", chosen, "--set", "devices=cpu", "--base", "--dry-run")
    assert tfdyno("versus", *words, "--new", "env.A=1 2").out.splitlines() == [
        "base: as it is",
        "new: 'env.A=1 2'",
        "1 case both ways, in at least 6 rounds:",
        "  training/mlp/graph/cpu/4096",
    ]
    assert not tree(tmp_path)


def test_a_users_file_at_its_log_stops_it(tfdyno, tmp_path):
    plant(tmp_path / "logs/versus.log")
    before = tree(tmp_path)
    assert "versus.log" in tfdyno("versus", "--preset", "smoke", status=2).err
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    "words, cause",
    [
        (["a.py", "--base", "rev=absent"], "has no revision absent"),
        (["a.py", "--base", "rev="], "name a branch"),
        (["b.py", "--base", "rev=main~"], "main~ has no b.py"),
        (["a.py", "absent.py"], "absent.py"),
        (["a.py", "b.py", "a.py"], "takes one script, two, or a module"),
        (["a.py", "--study", "kernel"], "a script or --study"),
        (["a.py", "--epochs", "3"], "go after `--`"),
        (["--base", "rev=main"], "rev is for a script"),
    ],
)
def test_a_bad_request_about_scripts(tfdyno, tmp_path, words, cause):
    commit(tmp_path, {"a.py": "model.fit()"})
    commit(tmp_path, {"b.py": "model.fit()"})
    before = tree(tmp_path)
    assert cause in tfdyno("versus", "--no-conda", *words, status=2).err
    if "--epochs" not in words:
        assert cause in tfdyno("versus", "--no-conda", "--bisect", *words, status=125).err
    assert tree(tmp_path) == before


def test_a_revision_needs_a_clone(tfdyno, tmp_path):
    plant(tmp_path / "a.py", b"model.fit()")
    assert "in a git clone" in tfdyno("versus", "a.py", "--new", "rev=main", status=2).err


def test_a_script_may_follow_a_setup(tfdyno, tmp_path):
    commit(tmp_path, {"a.py": "model.fit()"}, "Fit it")
    base, new, _ = tfdyno("versus", "--dry-run", "--base", "Rev=main", "a.py").out.splitlines()
    assert base.startswith("base: a.py, Rev=main (") and base.endswith(" Fit it)")
    assert new == "new: a.py, in the working tree"
