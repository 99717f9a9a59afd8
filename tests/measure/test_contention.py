import os
import subprocess
import sys
import time

import pytest

from tfdyno.measure import contention

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


def test_a_workers_own_children_are_not_other_programs():
    spin = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    before = contention._ticks_of(os.getpid())
    with subprocess.Popen([sys.executable, "-c", spin], **pipes) as child:
        child.stdout.readline()
        living = contention._ticks_of(os.getpid())
        child.communicate(b"\n")
    assert contention._ticks_of(os.getpid()) >= living >= before + 0.15 * os.sysconf("SC_CLK_TCK")


def test_a_busy_neighbour_counts():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as worker:
        before, started = contention.Counters.of(worker.pid), time.process_time()
        while time.process_time() < started + 0.3:
            pass
        after = contention.Counters.of(worker.pid)
        worker.communicate(b"\n")
    assert after.cores_taken_since(before) * (after.clock - before.clock) > 0.15
