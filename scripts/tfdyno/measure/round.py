"""One round: fresh workers, in which the tasks of each group take turns, one slice at a time."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import NamedTuple, Self

from tfdyno.measure import calibration
from tfdyno.measure.cases import CALIBRATION, CONTENTION, MEMORY, PARALLEL_COPY, Failure, Replicate
from tfdyno.measure.contention import Counters, Waiter
from tfdyno.measure.processes import Worker, WorkerLost
from tfdyno.measure.supply import Supply
from tfdyno.measure.tasks import Options, Setup, Task

_FEWEST_CALIBRATIONS = 3
_UNSHARED = ("startup", "steady", "timed")  # the timings that are no part of a set-up

Group = tuple[Task, ...]
_Process = tuple[Setup, str]


class Outcome(NamedTuple):
    task: Task
    result: Replicate | Failure
    calibration: float | None = None  # its median time between this task's slices


@dataclass
class _Place:
    """A task's place in the queue for turns."""

    due: float  # the lowest has the next turn
    progress: float | None = None  # from 0 to 1; None until it is set up
    seconds_used: float = 0
    was_set_up_alone: bool = True
    contention: list[float] = field(default_factory=list)  # in each of its timed turns


@dataclass
class _Queue:
    """The unfinished tasks of the group that is being timed."""

    places: dict[Task, _Place]
    calibrations: list[calibration.Calibration] = field(default_factory=list)
    calibrated_at: float = 0


def _process(task: Task) -> _Process:
    return task.setup, task.process


def _conditions(place: _Place, queue: _Queue) -> dict[str, list[float]]:
    """The values of a replicate that say what the machine was like meanwhile."""
    seen = {
        CONTENTION: sorted(place.contention)[:1],
        CALIBRATION: [each.seconds for each in queue.calibrations],
        PARALLEL_COPY: [each.parallel_copy for each in queue.calibrations],
    }
    return {name: [float(f"{x:.3g}") for x in series] for name, series in seen.items() if series}


class Round:
    def __init__(
        self,
        options: Options,
        number: int,
        on_turn: Callable[[Task, float], None] = lambda task, progress: None,
        only_steady: bool = False,
        calibrate_every: float = 0.6,  # seconds
        waiter: Waiter | None = None,
        supply: Supply | None = None,
    ) -> None:
        """`on_turn` is told a task's progress, at a moment when nothing is being timed.

        `only_steady` tells the cases to leave out work that their steady timing does not need.
        """
        self._options, self._on_turn, self._calibrate_every = options, on_turn, calibrate_every
        self._only_steady, self._supply = only_steady, supply or Supply(options)
        self._random = random.Random(f"{options.seed} {number}")
        self._waiter = waiter or Waiter()
        self._workers: dict[_Process, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end_all_but(set())
        self._supply.end_round()

    def in_order(self, groups: Sequence[Group]) -> list[Group]:
        """At random, except that groups which share their workers follow each other.

        The first of those stays first, so that the same cases always show what compiling costs.
        """
        by_workers: dict[frozenset[_Process], list[Group]] = {}
        for group in groups:
            by_workers.setdefault(frozenset(map(_process, group)), []).append(group)
        shuffled = self._random.sample(list(by_workers.values()), len(by_workers))
        return [
            group
            for first, *others in shuffled
            for group in (first, *self._random.sample(others, len(others)))
        ]

    def measure(self, group: Group) -> Iterator[Outcome]:
        """Each task's outcome, as soon as it is known."""
        if len(phases := sorted({task.phase for task in group})) > 1:
            for phase in phases:
                yield from self.measure(tuple(task for task in group if task.phase == phase))
            return
        processes = list(dict.fromkeys(map(_process, group)))
        if len(processes) > 1 and self._options.one_worker_at_a_time:
            for process in self._random.sample(processes, len(processes)):
                yield from self.measure(tuple(t for t in group if _process(t) == process))
            return
        self._end_all_but(set(processes))
        crowded_out = []
        for outcome in self._take_turns(group):
            if isinstance(outcome.result, Failure) and outcome.result.cause == MEMORY and group[1:]:
                crowded_out.append(outcome.task)
            else:
                yield outcome
        for task in crowded_out:  # it may fit once it has the memory to itself
            self._end_all_but(set())
            yield from self._take_turns((task,))

    def _take_turns(self, group: Group) -> Iterator[Outcome]:
        queue = _Queue({task: self._first_place() for task in group})
        places = queue.places
        while places:
            yield from self._start_workers(queue)
            if timed := [task for task, place in places.items() if (place.progress or 0) < 1]:
                task = min(timed, key=lambda task: places[task].due)
                tasks = [task]
                if places[task].progress is None:
                    tasks = self._set_up_with(task, queue)
                self._pause_all_but(_process(tasks[0]))
                if places[task].progress is not None:
                    self._wait_for_quiet()
                    if time.monotonic() - queue.calibrated_at > self._calibrate_every:
                        self._calibrate(queue)
                yield from self._give_turns(queue, tasks)
            else:  # only the checks are left, so every worker may go at once
                while places and len(queue.calibrations) < _FEWEST_CALIBRATIONS:
                    self._calibrate(queue)
                one_a_worker = {_process(task): task for task in places}
                yield from self._give_turns(queue, list(one_a_worker.values()))

    def _first_place(self) -> _Place:
        return _Place(due=self._random.uniform(-3, -2))

    def _start_workers(self, queue: _Queue) -> Iterator[Outcome]:
        owners = {_process(task): task for task in reversed(queue.places)}
        if not (missing := [p for p in reversed(owners) if p not in self._workers]):
            return
        wanted = [(process[0], self._is_forked(owners[process])) for process in missing]
        started = dict(zip(missing, self._supply.take(wanted), strict=True))
        self._workers |= {p: worker for p, worker in started.items() if isinstance(worker, Worker)}
        for process, error in started.items():
            if isinstance(error, WorkerLost):
                yield self._lose(queue, owners[process], error)
        yield from self._start_workers(queue)

    def _set_up_with(self, task: Task, queue: _Queue) -> list[Task]:
        """The tasks to set up now, when `task` is due.

        Forks go last, and need not wait for each other.
        """
        new = [other for other, place in queue.places.items() if place.progress is None]
        if alone := [other for other in (task, *new) if not self._is_forked(other)]:
            return alone[:1]
        together = list({_process(other): other for other in new}.values())
        for other in together:
            queue.places[other].was_set_up_alone = not together[1:]
        return together

    def _is_forked(self, task: Task) -> bool:
        """Only for a steady timing. A fork's peak memory lacks what only the import touched."""
        return task.setup.forks and (self._only_steady or "only_steady" in task.case.settings)

    def _give_turns(self, queue: _Queue, tasks: Sequence[Task]) -> Iterator[Outcome]:
        timed = self._workers[_process(tasks[0])].pid
        before, started = Counters.of(timed), time.monotonic()
        for task in tasks:
            extra = {"only_steady": True} if self._only_steady else {}
            case = replace(task.case, settings=task.case.settings | extra)
            self._workers[_process(task)].ask(case)
        for task in tasks:
            place = queue.places[task]
            try:
                answer = self._workers[_process(task)].answer(place.seconds_used)
            except WorkerLost as error:
                yield self._lose(queue, task, error)
                continue
            place.seconds_used += time.monotonic() - started
            if isinstance(answer, Replicate | Failure):
                del queue.places[task]
                if isinstance(answer, Replicate):
                    answer.values |= _conditions(place, queue)
                    if not place.was_set_up_alone:
                        answer.timings = {k: v for k, v in answer.timings.items() if k in _UNSHARED}
                typical = median([each.seconds for each in queue.calibrations] or [0])
                yield Outcome(task, answer, typical or None)
            else:
                if before and not tasks[1:] and (after := Counters.of(timed)):
                    self._waiter.notice(taken := after.cores_taken_since(before))
                    place.contention += [taken] * bool(answer)
                place.due = self._next_due(place.progress, answer)
                place.progress = answer
                self._on_turn(task, answer)

    def _next_due(self, before: float | None, now: float) -> float:
        """All are set up, then all have a slice, and then each is due within its next step.

        So every task's slices are spread over the same time, however many it needs.
        """
        if before is None and not now:
            return self._random.uniform(-2, -1)
        return now + (now - (before or 0)) * self._random.random()

    def _lose(self, queue: _Queue, task: Task, error: WorkerLost) -> Outcome:
        """A lost worker fails only the task whose turn it was. Its others begin in a new one."""
        if worker := self._workers.pop(_process(task), None):
            worker.end()
        del queue.places[task]
        for other in (other for other in queue.places if _process(other) == _process(task)):
            queue.places[other] = self._first_place()
        return Outcome(task, error.failure)

    def _wait_for_quiet(self) -> None:
        """Before every task's slices alike, or the others of its group would seem slower."""
        if self._waiter.is_due:
            self._pause_all_but(None)
            self._waiter.wait()

    def _calibrate(self, queue: _Queue) -> None:
        self._pause_all_but(None)
        queue.calibrations.append(calibration.measure())
        queue.calibrated_at = time.monotonic()

    def _pause_all_but(self, running: _Process | None) -> None:
        for process, worker in self._workers.items():
            if process != running:
                worker.pause()

    def _end_all_but(self, kept: set[_Process]) -> None:
        for process in self._workers.keys() - kept:
            self._workers.pop(process).end()
