"""Work on all cores, with the results in order and only a few of them held."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from tfdyno.machine.hardware import usable_cores
from tfdyno.records import native
from tfdyno.util.errors import TfdynoError

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def in_order(
    pool: Executor, work: Callable[[_Task], _Result], tasks: Iterable[_Task], ahead: int
) -> Iterator[_Result]:
    pending: deque[Future[_Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def for_images() -> Iterator[Executor]:
    """A worker for each core. Processes start now, to inherit no locks and little memory.

    Where a fork is not safe they are threads, which the decoders leave free for most of the time.
    """
    pool: Executor = ThreadPoolExecutor(usable_cores())
    if sys.platform == "linux" and "tensorflow" not in sys.modules:
        pool = ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("fork"), _prepare)
    with warnings.catch_warnings(), pool:
        warnings.filterwarnings("ignore", module="PIL")  # on large sizes, and on damaged EXIF
        try:
            pool.submit(int)
            yield pool
        except BrokenProcessPool:
            raise TfdynoError(
                "a process that decodes images died, so nothing was written. If memory ran out, "
                "use fewer cores, as in `taskset -c 0,1 tfdyno pack`."
            ) from None


def _prepare() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    # The parent answers a Ctrl-C, and libtiff's complaints would only repeat ours.
    for ending in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    threading.Thread(target=end_with_parent, daemon=True).start()
    native.loops()
    # Once glibc has freed a block this large, it reuses memory for each image and maps none anew.
    bytes(30 << 20)
