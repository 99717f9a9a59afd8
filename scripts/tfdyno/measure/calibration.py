"""The calibration: fixed pieces of work that are timed between slices.

If their time changes, so did the machine's speed.
"""

import ctypes
import os
import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.timing import time_call

_COMPRESSED_BYTES = 1 << 18
_COPIED_BYTES = 32 << 20
_MOST_COPIERS = 4  # more would have too little to do
_COPIES = 3


class Calibration(NamedTuple):
    seconds: float  # to compress a buffer on every usable core, and then to copy a large one
    # For several cores to copy it together. A host that moves a virtual machine's cores to
    # separate caches halves this, and leaves the first as it is.
    parallel_copy: float


@cache
def _buffers() -> tuple[bytes, memoryview, memoryview]:
    source, target = (memoryview(bytearray(b"x") * _COPIED_BYTES) for _ in range(2))
    return random.Random(0).randbytes(_COMPRESSED_BYTES), source, target


def measure() -> Calibration:
    noise, source, target = _buffers()
    cores = usable_cores()
    copiers = min(cores, _MOST_COPIERS)
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

    def pin(number: int) -> None:
        if len(allowed) == cores:  # new threads would otherwise share a core for a while
            os.sched_setaffinity(0, {allowed[number]})

    def compress(number: int) -> None:
        pin(number)
        zlib.compress(noise)

    def copy(number: int) -> None:
        pin(number)
        part = ctypes.c_char * (size := _COPIED_BYTES // copiers)
        into, out_of = (part.from_buffer(whole, number * size) for whole in (target, source))
        for _ in range(_COPIES):
            ctypes.memmove(into, out_of, size)  # which releases the GIL

    with ThreadPoolExecutor(cores) as threads:

        def workload() -> None:
            list(threads.map(compress, range(cores)))
            target[:] = source

        return Calibration(
            time_call(workload), time_call(lambda: list(threads.map(copy, range(copiers))))
        )
