"""A script sees its project as a revision has it, in each way that the kernel may allow."""

import json
import os
import subprocess
import sys

import pytest

from git_support import commit, git, write
from probe_support import WAYS, prefix_of
from support import ROOT, tree
from tfdyno.probe import revision
from tfdyno.util.errors import BadRequest
from tfdyno.versus import revisions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it takes rights away as on Linux")
WORKER = """
import site, sys
from pathlib import Path
from tfdyno.probe import containment, processes, revision, running
containment.enter()
site.addsitedir(sys.argv[1])
revision.check_out()
processes.in_script()
running.run_file(Path("train.py").absolute(), [])
"""
# What setuptools installs for a project whose packages lie in its root.
FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "nets":
            return importlib.util.spec_from_file_location(name, {path!r})
sys.meta_path.append(Finder)
"""


@pytest.fixture
def clone(tmp_path):
    return tmp_path / "my clöne"


@pytest.fixture
def packages(tmp_path):
    return tmp_path / "venv/lib/site-packages"


@pytest.fixture(params=WAYS)
def printed(request, tmp_path, clone, packages):
    """What train.py prints at a revision. Nothing in the clone may change, not even .git."""
    prefix = prefix_of(request.param)

    def run(name):
        before, described = tree(clone), tmp_path / "revision.json"
        commit = revisions.commit_of(clone, name)
        revisions.unpack(clone, commit, tmp_path / commit).save(described)
        variables = {"TFDYNO_JOB_SCRATCH": f"{tmp_path}/scratch/1"}
        variables["TFDYNO_WORKER_CACHE"] = f"{tmp_path}/scratch/rounds"
        variables |= {revision.VARIABLE: str(described), "PYTHONPATH": str(ROOT / "scripts")}
        command = [*prefix, sys.executable, "-c", WORKER, packages]
        done = subprocess.run(
            command, cwd=clone, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert tree(clone) == before
        return done.stdout.split()

    return run


def test_tracked_files_are_the_revisions_and_all_others_are_found(clone, printed):
    script = """
import importlib.util, os, pathlib, model, gone, shape
print(model.DEPTH, gone.NAME, shape.KIND, importlib.util.find_spec("added"))
here = pathlib.Path(__file__).parent
print(*((here / name).read_text() for name in ("size.txt", "data/ignored", "untracked", "same")))
print(open("size.txt").read(), os.path.exists("added"), *sorted(os.listdir("data")))
open("size.txt", "w").write("x")
"""
    old = {"train.py": script, "model.py": "DEPTH = 1", "gone.py": "NAME = 'gone'"}
    old |= {"shape.py": "KIND = 'file'", "size.txt": "32", "same": "s", "data/tracked": ""}
    commit(clone, old | {".gitignore": "ignored"})
    git(clone, "tag", "--annotate", "--message=First", "v1")
    new = {"train.py": "raise SystemExit(9)", "model.py": "DEPTH = 2", "gone.py": None}
    new |= {"shape.py": None, "shape/__init__.py": "", "added/__init__.py": "", "data/new": ""}
    commit(clone, new)
    write(clone, {"size.txt": "64", "data/ignored": "i", "untracked": "u"})
    os.utime(clone / "same", (0, 0))  # `git status` would rewrite the index for this
    assert " ".join(printed("v1")) == "1 gone file None 32 i u s 32 False ignored tracked"


@pytest.mark.parametrize("install", ["a path", "a finder", "a copy"])
def test_an_installed_project_comes_from_the_revision(clone, packages, printed, install):
    script = "import nets.deep; print(nets.AGE, nets.deep.AGE)"
    old, new = (
        dict.fromkeys(("src/nets/__init__.py", "src/nets/deep.py"), f"AGE = {age!r}")
        for age in ("old", "new")
    )
    commit(clone, old | {"train.py": script})
    commit(clone, new)
    files = {
        "a path": {"nets.pth": str(clone / "src")},
        "a finder": {
            "finds.py": FINDER.format(path=str(clone / "src/nets/__init__.py")),
            "nets.pth": "import finds",
        },
        "a copy": {name.removeprefix("src/"): text for name, text in new.items()},
    }
    about = {"direct_url.json": json.dumps({"url": clone.as_uri()}), "top_level.txt": "nets"}
    write(packages, files[install] | {f"nets-1.dist-info/{n}": text for n, text in about.items()})
    assert printed("HEAD~") == ["old", "old"]


def test_a_submodule_and_a_child_process_follow(clone, printed, tmp_path):
    commit(tmp_path / "library", {"layers.py": "AGE = 'old'"})
    child = "from library import layers; print(layers.AGE)"
    script = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}])\n{child}"
    commit(clone, {"train.py": script})
    git(clone, "submodule", "add", tmp_path / "library", "library")
    commit(clone, {})
    commit(clone / "library", {"layers.py": "AGE = 'new'"})
    commit(clone, {})
    assert printed("HEAD~") == ["old", "old"]


@pytest.mark.parametrize("name", ["absent", "--output=x", "HEAD:train.py", "HEAD~5"])
def test_what_is_no_commit_is_refused(clone, name):
    commit(clone, {"train.py": ""})
    with pytest.raises(BadRequest, match="has no revision"):
        revisions.commit_of(clone, name)
