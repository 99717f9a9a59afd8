"""Repeats rounds of fresh workers, until the intervals are narrow or the time is up."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tfdyno.measure.cases import OK, PENDING, Failure
from tfdyno.measure.contention import Waiter
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress, in_words
from tfdyno.measure.round import Group, Outcome, Round
from tfdyno.measure.supply import Supply
from tfdyno.measure.tasks import Options, Series, Task
from tfdyno.util.files import remove_scratch

_USUAL = Options()
_WORTH_TELLING = 10  # seconds


def measure(
    tasks: Sequence[Task],
    goal: Goal,
    options: Options = _USUAL,
    progress: Progress | None = None,
    begun: Mapping[Task, Series] | None = None,
    on_change: Callable[[Task, Series], None] = lambda task, series: None,
) -> dict[Task, Series]:
    """Returns each task's replicates, or why it has none.

    `begun` holds what an interrupted call had measured, and only the rest is done. `on_change` is
    called after each replicate and failure, so that a caller can save it.
    """
    series = {task: (begun or {}).get(task) or Series() for task in tasks}
    progress = progress or Progress("", lambda line: None)
    _clear_scratch(options)  # of what a killed caller left
    waiter, supply = Waiter(options.wait_for_quiet), Supply(options)
    try:
        _Rounds(series, goal, options, progress, on_change, waiter, supply).run()
        if waiter.waited >= _WORTH_TELLING:
            progress.tell(f"waited {in_words(waiter.waited)} in all while other programs were busy")
    finally:
        supply.close()
        progress.close()
        _clear_scratch(options)
    return series


def _clear_scratch(options: Options) -> None:
    if options.scratch:
        remove_scratch(options.scratch)


def _grouped(tasks: Iterable[Task]) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    for task in tasks:
        groups[task.group] = (*groups.get(task.group, ()), task)
    return groups


@dataclass
class _Rounds:
    series: Mapping[Task, Series]
    goal: Goal
    options: Options
    progress: Progress
    on_change: Callable[[Task, Series], None]
    waiter: Waiter
    supply: Supply
    _costs: dict[str, float] = field(default_factory=dict)  # seconds of each group's last round
    _dropped_seconds: float = 0  # that went into timings which were dropped

    def run(self) -> None:
        started, rounds = time.monotonic(), self.goal.rounds
        may_compile = bool(self.options.compiled_files)
        for number in range(1, rounds + 1):
            due = [task for task in self.series if self._owed(task) > rounds - number]
            ends = time.monotonic() - started + self._next_cost(due)
            if ends - self._uncounted() > self.goal.most_seconds:
                return self._make_do()
            if due and may_compile:
                due, may_compile = self._round(number, due, may_compile=True), False
                if due:
                    self.progress.tell("the GPU's driver compiled kernels; timing them anew")
            self._round(number, due)
        spent = time.monotonic() - started - self._dropped_seconds
        deadline = time.monotonic() + self.goal.spare_seconds(spent)
        for number in range(rounds + 1, rounds + self.goal.extra_rounds + 1):
            if not (due := self._still_wide(deadline - time.monotonic() - self.supply.next_wait)):
                break
            self._round(number, due)

    def _next_cost(self, due: Sequence[Task]) -> float:
        return self.supply.next_wait + sum(self._costs.get(group, 0) for group in _grouped(due))

    def _uncounted(self) -> float:
        """In the rounds so far, and in the next."""
        taken = (series.replicates for series in self.series.values())
        return sum(self.goal.uncounted(r) for own in taken for r in (*own, *own[-1:]))

    def _make_do(self) -> None:
        """Ends with the replicates that there are."""
        for task, series in self.series.items():
            if series.status == PENDING and series.replicates:
                series.status = OK
                self.on_change(task, series)

    def _expected(self, task: Task, number: int) -> float:
        is_steady = number > self.goal.whole_rounds and task.steady_seconds
        return task.steady_seconds if is_steady else task.expected_seconds

    def _wanted(self, task: Task) -> int:
        return 1 if task.is_measured_once else self.goal.rounds

    def _owed(self, task: Task) -> int:
        series = self.series[task]
        return self._wanted(task) - len(series.replicates) if series.status == PENDING else 0

    def _still_wide(self, seconds: float) -> list[Task]:
        """The tasks of those groups whose ratios are worth another round within `seconds`."""
        groups = _grouped(task for task, series in self.series.items() if series.status == OK)
        margins = {
            name: self.goal.margin_of(
                [
                    (self.series[task].replicates, self.series[task.reference].replicates)
                    for task in group
                    if task.reference and task.reference in group
                    if task.phase == max(other.phase for other in group)
                ]
            )
            for name, group in groups.items()
        }
        chosen = self.goal.worth_a_round(margins, self._costs, seconds)
        return [task for name in chosen for task in groups[name]]

    def _round(self, number: int, due: Sequence[Task], may_compile: bool = False) -> list[Task]:
        """Returns the tasks whose timings it dropped, because they included a compiler's work."""
        if not due:
            return []
        work_left = sum(
            self._expected(task, number + later)
            for task in due
            for later in range(max(1, self._owed(task)))
        )
        cases = len({task.case.key for task in due})
        self.progress.begin_round(number, self.goal.rounds, cases, work_left)
        reached = dict.fromkeys(due, 0.0)

        def note(task: Task, progress: float) -> None:
            self.progress.advance(self._expected(task, number) * (progress - reached[task]))
            reached[task] = progress

        options = self.options
        if may_compile and options.timeout:
            options = replace(options, timeout=options.timeout + options.compile_seconds)
        dropped: list[Task] = []
        only_steady = number > self.goal.whole_rounds
        self.supply.options = options
        self.supply.later_rounds = self.goal.rounds + self.goal.extra_rounds - number
        with Round(
            options, number, note, only_steady, waiter=self.waiter, supply=self.supply
        ) as fresh:
            for group in fresh.in_order(list(_grouped(due).values())):
                started, waited = time.monotonic(), self.supply.waited
                outcomes: Iterable[Outcome] = fresh.measure(group)
                if may_compile and options.compiled_files:
                    known, outcomes = options.compiled_files(), list(outcomes)
                    if options.compiled_files() - known:
                        dropped += group
                        self._dropped_seconds += time.monotonic() - started
                        continue
                latest = started
                for outcome in outcomes:
                    before, latest = latest, time.monotonic()
                    if outcome.task.phase and isinstance(outcome.result, Failure):
                        started += latest - before  # no later round will spend that time
                    note(outcome.task, 1)
                    self._record(outcome, number)
                waited = self.supply.waited - waited  # which is not the fault of the first group
                self._costs[group[0].group] = time.monotonic() - started - waited
        return dropped

    def _record(self, outcome: Outcome, number: int) -> None:
        task, result, calibration = outcome
        series = self.series[task]
        if isinstance(result, Failure):
            series.status, series.reason, series.cause = result
        else:
            result.round = number
            series.replicates.append(result)
            series.calibration += [float(f"{calibration:.5g}")] if calibration else []
            if len(series.replicates) >= self._wanted(task):
                series.status = OK
        self.on_change(task, series)
