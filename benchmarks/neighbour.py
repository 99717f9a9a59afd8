"""Another program on the machine, for the benchmarks that need one."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_BURSTS = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.2, 3)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0.2, 3))
"""


@contextmanager
def bursts(is_wanted: bool) -> Iterator[None]:
    """Loads one core half of the time."""
    with subprocess.Popen([sys.executable, "-c", _BURSTS * is_wanted]) as program:
        try:
            yield
        finally:
            program.kill()
