"""Against servers that these tests start on this machine."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from records_support import framed, make, payloads
from slurm_cluster import wait_until
from support import ROOT, contents
from tfdyno.records import read
from tfdyno.workflow import conda

RECORDS = payloads(600, longest=1000)
KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too"}


class Handler(SimpleHTTPRequestHandler):
    """The query makes it drop the connection exactly between two records, or state no size."""

    def copyfile(self, source, target):
        target.write(source.read(len(framed(RECORDS[:100])) if "drop" in self.path else -1))

    def send_header(self, name, value):
        if not (name == "Content-Length" and "endless" in self.path):
            super().send_header(name, value)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for number in range(2):
        make(tmp_path / f"www/set/my x-{number}-of-2", RECORDS[300 * number :][:300])
    shutil.copytree(ROOT / "tests/stored/shards-format-1", tmp_path / "www/toy")
    return tmp_path / "www"


@pytest.fixture
def web(served):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("address", ["set/", "set/*-of-2", "set/my%20x@2"])
def test_a_listing_page_is_a_folder(tfdyno, tmp_path, web, address):
    tfdyno("split", f"{web}/{address}", "--output", "d", "--shards", 3)
    assert list(read(tmp_path / "d/my x.tfrecord-00002-of-00003")) == RECORDS[400:]
    (tmp_path / "www/set/my x-1-of-2").unlink()
    assert "is missing" in tfdyno("merge", f"{web}/{address}", "--output", "x", status=1).err


@pytest.mark.parametrize(
    "address, status, message",
    [
        ("set/my%20x-0-of-2?drop=secret", 1, "Check the connection"),
        ("set/my%20x-0-of-2?endless=secret", 2, "does not say where"),
        ("absent?signature=secret", 2, "404"),
        ("set/*.none", 2, "matches none"),
    ],
)
def test_nothing_gives_a_shorter_file(tfdyno, tmp_path, web, address, status, message):
    error = tfdyno("merge", f"{web}/{address}", "--output", "out", status=status).err
    assert message in error and "secret" not in error and not (tmp_path / "out").exists()


@contextmanager
def minio(folder):
    prefix = conda.cache_folder() / "minio-for-tests"
    if not (prefix / "bin/minio").exists():
        create = ["conda", "create", "--quiet", "--yes", "--prefix", prefix, "minio-server"]
        subprocess.run(create, env=os.environ | conda.provide(conda.cache_folder()), check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    settings = dict(zip(("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"), KEYS.values(), strict=True))
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
    command = [prefix / "bin/minio", "server", "--address", f"{host}:{port}", folder / "objects"]
    with subprocess.Popen(
        command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as server:
        try:
            assert any(line.startswith(b"API:") for line in server.stdout)
            yield server, f"http://{host}:{port}"
        finally:
            server.kill()


@pytest.mark.workflow
def test_s3(served, tmp_path):
    make(served / "huge", [bytes(1 << 20)] * 60)
    with minio(tmp_path) as (server, endpoint):
        # With the keys given, nothing looks for credentials.
        variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true", **KEYS}
        variables |= {"HOME": str(tmp_path), "AWS_DEFAULT_REGION": "us-east-1"}
        variables |= {"FSSPEC_S3": json.dumps({"config_kwargs": {"retries": {"max_attempts": 0}}})}

        def start(*arguments):
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            return subprocess.Popen(
                [sys.executable, *arguments], env=variables, cwd=tmp_path, **streams
            )

        def tfdyno(command, status=0):
            out, err = (process := start("-m", "tfdyno", *command.split())).communicate()
            assert process.returncode == status and b"Traceback" not in err, err
            return (out + err).decode()

        upload = "import s3fs; s3 = s3fs.S3FileSystem(); s3.mkdirs('data', exist_ok=True)"
        upload += "; s3.put('www/', 'data/', recursive=True)"
        wait_until(lambda: start("-c", upload).wait() == 0, 30)
        assert tfdyno("digest s3://data/set/*") == tfdyno("digest www/set")
        tfdyno("split s3://data/toy --output remote --shards 3")
        tfdyno("split www/toy --output local --shards 3")
        assert contents(tmp_path / "remote") == contents(tmp_path / "local")
        assert "Check the address" in tfdyno("verify s3://data/absent", status=2)

        # Until its output is read, it cannot fetch the rest.
        process = start("-m", "tfdyno", "merge", "s3://data/huge", "--output", "-")
        assert process.stdout.read(1) == b"\0"
        server.kill()
        out, err = process.communicate()
        assert process.returncode == 1 and b"Check the connection" in err, err
        assert out.endswith(b"tfdyno failed here")
