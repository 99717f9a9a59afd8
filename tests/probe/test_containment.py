"""The user's files stay as they are, in each way that the kernel may allow."""

import http.server
import os
import subprocess
import sys
import threading

import pytest

from probe_support import WAYS, prefix_of, project
from support import ROOT, plant, tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it takes rights away as on Linux")
ENTER = "from tfdyno.probe import containment\ncontainment.enter()\n"
ENTER += "assert containment.current.is_enforced\n"


@pytest.fixture(params=WAYS)
def way(request):
    return prefix_of(request.param)


@pytest.fixture
def contained(tmp_path, way):
    """Runs code in `mine`, and checks that neither that nor `elsewhere` has changed."""
    mine, elsewhere = tmp_path / "my, odd: folder", tmp_path / "elsewhere"
    for name in ("best.keras", "log.csv", "runs/1/weights", "runs/2/weights"):
        plant(mine / name)
    plant(elsewhere / "far")
    (mine / "linked").symlink_to(elsewhere)
    (mine / "shortcut").symlink_to(elsewhere / "far")
    os.link(mine / "log.csv", elsewhere / "twin.csv")

    def run(code, prefix=(), **variables):
        variables |= {"TFDYNO_JOB_SCRATCH": f"{tmp_path}/scratch/1", "HOME": f"{tmp_path}/home"}
        variables |= {"TFDYNO_WORKER_CACHE": f"{tmp_path}/scratch/rounds", "FAR": str(elsewhere)}
        variables["PYTHONPATH"] = str(ROOT / "scripts")
        before = tree(mine), tree(elsewhere)
        command = [*prefix, *way, sys.executable, "-c", ENTER + code]
        done = subprocess.run(
            command, cwd=mine, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert (tree(mine), tree(elsewhere)) == before
        return done.stdout

    (tmp_path / "home").mkdir()
    run.mine = mine
    return run


def test_writes_succeed_on_a_private_copy(contained):
    code = """
import glob, os, shutil, sqlite3, tempfile
from pathlib import Path
far = Path(os.environ["FAR"])
Path("best.keras").write_text("half trained")
with open("log.csv", "a") as log:
    log.write("more")
os.rename("runs", "old runs")
shutil.rmtree("old runs/1")
os.makedirs("runs/3")
Path("runs/3/new").write_text("new")
os.replace("runs/3/new", far / "moved")
Path("shortcut").write_text("through a link")
Path("linked/twin.csv").unlink()
sqlite3.connect(far / "scores.db").execute("create table t (a)")
with tempfile.TemporaryDirectory() as folder:
    shutil.copy("best.keras", folder)
print(Path("best.keras").read_text(), repr(Path("log.csv").read_text()), (far / "far").read_text())
print(sorted(os.listdir(far)), sorted(glob.glob("*runs/*")), [p.name for p in far.glob("m*")])
"""
    assert contained(code).splitlines() == [
        'half trained "the user\'s own\\nmore" through a link',
        "['far', 'moved', 'scores.db'] ['old runs/2', 'runs/3'] ['moved']",
    ]


def test_a_child_process_changes_nothing(contained):
    command = (
        'echo new > made; echo x > best.keras; rm -rf runs/* "$FAR"/*; true >shortcut; cat made'
    )
    assert contained(f"import os\nos.system({command!r})") == "new\n"


def test_a_folder_that_holds_a_mount_is_copied_too(contained):
    mount = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$FAR" runs/2 && exec "$@"', "sh"]
    code = "import os, shutil\nshutil.rmtree('runs/1')\nos.mkdir('runs/1')\n"
    code += "for name in ('best.keras', 'runs/2/far'):\n print(open(name, 'w').write('x'))"
    assert contained(code, mount) == "1\n1\n"


def test_only_new_downloads_of_the_set_up_are_kept(contained, tmp_path):
    old = plant(tmp_path / "home/.keras/datasets/old.npz")
    code = """
from pathlib import Path
folder = Path.home() / ".keras/datasets"
(folder / "cats").mkdir()
for name in ("old.npz", "cats/1.jpg", "../notes"):
    (folder / name).write_text("new")
containment.current.keep_downloads()
(folder / "cats/2.jpg").write_text("from the training")
"""
    contained(code)
    held = {name: data for name, data in tree(tmp_path / "home/.keras").items() if data}
    assert held == {"datasets/old.npz": old.read_bytes(), "datasets/cats/1.jpg": b"new"}
    assert old.read_bytes() != b"new"


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            served.seen.append(f"{self.command} {self.path}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"real")

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.seen, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize("way", [[]])
def test_nothing_is_uploaded_and_reading_goes_on(contained, server, tmp_path):
    plant(tmp_path / "bin/gsutil", b'#!/bin/sh\necho ran "$@"\n').chmod(0o755)
    code = f"""
import fsspec, os, requests, socket, subprocess, sys, urllib.request
from tfdyno.probe import processes
processes.in_script()
print(requests.get("{server.url}/data").text, requests.post("{server.url}/oauth/token").text)
print(requests.post("{server.url}/chat", json=1).json(), requests.delete("{server.url}/a").ok)
print(urllib.request.urlopen("{server.url}/hook", b"done").status)
with fsspec.open("s3://bucket/model", "w") as file:
    file.write("weights")
with fsspec.open("s3://bucket/model", "r") as file:
    print(file.read(), flush=True)
os.system("gsutil -m cp -r gs://b/data .; gsutil cp best.keras gs://b; gsutil rm gs://b/x")
try:
    socket.create_connection({server.server_address}).sendall(b"PUT /x HTTP/1.1\\r\\n\\r\\n")
except Exception as error:
    print(error, flush=True)
os.system("curl -sT best.keras {server.url}/up; curl -s -X POST {server.url}/up; git push")
os.system("curl -s {server.url}/down; echo")
subprocess.run([sys.executable, "-c", "import requests; print(requests.put('{server.url}').ok)"])
print(containment.current.held_back())
"""
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    assert contained(code, PATH=path, no_proxy="*").splitlines() == [
        *("real real", "{} True", "200", "weights", "ran -m cp -r gs://b/data ."),
        "tfdyno lets no upload leave the machine",
        *("real", "True", "s3://bucket, 127.0.0.1, gsutil, a web server, curl and 1 more"),
    ]
    assert server.seen == ["GET /data", "POST /oauth/token", "GET /down"]


@pytest.mark.workflow
@pytest.mark.parametrize("way", [WAYS["as in Docker"]], ids=["as in Docker"])
def test_tensorflows_own_writes_reach_the_copy(script, python, way):
    """Without an overlay, and to addresses, each passes through one of `private.path_takers`."""
    for name in (
        "best.keras",
        "w.weights.h5",
        "ckpt/checkpoint",
        "saved/saved_model.pb",
        "a.tfrec",
    ):
        plant(script.parent / name)
    text = """
        import os, tensorflow as tf
        net = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
        net.compile("sgd", "mse")
        net.fit(tf.ones((4, 2)), tf.ones(4), callbacks=[tf.keras.callbacks.CSVLogger("log")])
        net.save("best.keras")
        net.save_weights("w.weights.h5")
        tf.keras.models.load_model("best.keras").load_weights("w.weights.h5")
        state, files = tf.train.Checkpoint(count=tf.Variable(7)), tf.io.gfile
        for folder in (os.path.dirname(__file__), "gs://bucket"):
            files.rmtree(f"{folder}/ckpt")
            state.restore(state.save(f"{folder}/ckpt/c")).assert_consumed()
            tf.saved_model.save(state, f"{folder}/saved")
            assert tf.saved_model.load(f"{folder}/saved").count == 7
            with tf.summary.create_file_writer(f"{folder}/logs").as_default():
                tf.summary.write("loss", 1.0, 0)
            with tf.io.TFRecordWriter(f"{folder}/a.tfrec") as writer:
                writer.write(b"x")
            files.copy(f"{folder}/a.tfrec", f"{folder}/b")
            files.rename(f"{folder}/b", f"{folder}/c")
            tf.io.write_file(f"{folder}/d", "text")
            assert files.stat(f"{folder}/c").length == 17 and files.listdir(f"{folder}/logs")
            assert files.GFile(f"{folder}/d").read() == "text"
            files.remove(f"{folder}/a.tfrec")
    """
    before = tree(script.parent)
    answer = project(script, text, python=python, prefix=way)
    assert answer.is_complete and "gs://bucket was held back" in answer.remarks, answer
    assert tree(script.parent) == before | {"train.py": script.read_bytes()}
