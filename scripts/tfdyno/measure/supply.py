"""Gets workers ready with little waiting, since importing TensorFlow takes seconds.

Rounds stay independent: no process serves in two of them, not even as the parent of forks.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle, islice

from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.processes import Worker, WorkerLost
from tfdyno.measure.tasks import Options, Setup

_MOST_AHEAD = 3  # workers that wait for a later round, each with its memory


class Supply:
    def __init__(self, options: Options) -> None:
        self.later_rounds = 0  # that may still come
        self.options = options
        self.waited = 0.0  # seconds in all, for workers to start
        self._latest_wait = 0.0
        self._ready: dict[Setup, list[Worker | WorkerLost]] = defaultdict(list)
        self._parents: dict[Setup, Worker] = {}

    def take(self, wanted: Sequence[tuple[Setup, bool]]) -> list[Worker | WorkerLost]:
        """For each setup, a worker that has imported its libraries, or why there is none.

        The second of each pair says whether a fork will do.
        """
        for setup in [setup for setup, parent in self._parents.items() if parent.has_ended]:
            self._parents.pop(setup).end()
        needed = Counter(setup for setup, is_fork in wanted if not is_fork)
        needed.update({s: 1 for s, is_fork in wanted if is_fork and s not in self._parents})
        ready = Counter({setup: len(workers) for setup, workers in self._ready.items()})
        self._start([*(needed - ready).elements()])
        return [self._fork(setup) if is_fork else self._next(setup) for setup, is_fork in wanted]

    @property
    def next_wait(self) -> float:
        """The seconds that another round would probably wait for its workers."""
        return 0 if any(self._ready.values()) else self._latest_wait

    def end_round(self) -> None:
        while self._parents:
            self._parents.popitem()[1].end()

    def close(self) -> None:
        self.end_round()
        while self._ready:
            for worker in self._ready.popitem()[1]:
                if isinstance(worker, Worker):
                    worker.end()

    def _start(self, setups: Sequence[Setup]) -> None:
        """As many at once as there are cores. Those left over start workers for later rounds."""
        cores = usable_cores()
        ahead = min(-len(setups) % cores, self.later_rounds * len(setups), _MOST_AHEAD)
        due = [*setups, *islice(cycle(setups), ahead * self.options.starts_ahead)]
        for at in range(0, len(due), cores):
            starting, started = due[at : at + cores], time.monotonic()
            for setup in starting:  # listed at once, so that an interruption ends them
                self._ready[setup].append(Worker(setup, self.options))
            for setup, count in Counter(starting).items():
                self._ready[setup][-count:] = map(_once_ready, self._ready[setup][-count:])
            self._latest_wait = time.monotonic() - started
            self.waited += self._latest_wait

    def _next(self, setup: Setup) -> Worker | WorkerLost:
        if not self._ready[setup]:  # a parent was lost
            self._start([setup])
        return self._ready[setup].pop(0)

    def _fork(self, setup: Setup) -> Worker | WorkerLost:
        if setup not in self._parents:
            if isinstance(parent := self._next(setup), WorkerLost):
                return parent
            self._parents[setup] = parent
        try:
            return _once_ready(Worker(setup, self.options, self._parents[setup]))
        except WorkerLost as error:
            return error


def _once_ready(worker: Worker | WorkerLost) -> Worker | WorkerLost:
    if isinstance(worker, Worker):
        try:
            worker.answer()
        except WorkerLost as error:
            worker.end()
            return error
        worker.pause()
    return worker
