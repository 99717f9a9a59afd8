"""Workers that are forks of one which has imported their libraries, and so start at once.

The caller sends that parent an order with the new worker's file descriptors. Only a process's own
parent learns how it ended, so one more process stands between the two, and passes that on.
"""

from __future__ import annotations

import json
import os
import select
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress

_MOST_BYTES, _MOST_DESCRIPTORS = 1 << 16, 32


class Fork:
    """The caller's handle of a forked worker, with the methods of `Popen` that it needs."""

    def __init__(
        self, parent: socket.socket, variables: Mapping[str, str], descriptors: Sequence[int]
    ) -> None:
        """Raises `OSError` if the parent is gone."""
        news, told = os.pipe()
        self._news = os.fdopen(news, "rb", 0)
        self._status: int | None = None
        try:
            socket.send_fds(parent, [json.dumps(variables).encode()], [told, *descriptors])
        finally:
            os.close(told)
        if not (line := self._news.readline()):
            raise ChildProcessError
        self.pid = int(line)

    def poll(self) -> int | None:
        if self._status is None and not select.select([self._news], [], [], 0)[0]:
            return None
        return self.wait()

    def wait(self) -> int:
        if self._status is None:
            with self._news:
                self._status = int(self._news.readline() or -signal.SIGKILL)
        return self._status


def serve(orders: int) -> list[int]:
    """Forks a worker for each order. It returns only in those, with their file descriptors."""
    line = socket.socket(fileno=orders)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that they leave no zombies
    while True:
        variables, descriptors, *_ = socket.recv_fds(line, _MOST_BYTES, _MOST_DESCRIPTORS)
        if not variables:
            os._exit(0)
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    line.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    told, *own = descriptors
    if worker := os.fork():
        with suppress(OSError):
            os.setpgid(worker, worker)  # before the caller knows of it, and may signal its group
            for descriptor in own:
                os.close(descriptor)
            os.write(told, b"%d\n" % worker)
            os.write(told, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
        os._exit(0)
    os.close(told)
    os.environ.update(json.loads(variables))
    return own
