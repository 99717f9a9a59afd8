"""Hands a study's cases to `measure`, for the workflow, `explain` and `versus` alike."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from tfdyno.machine import gpu_setup, gpus
from tfdyno.measure import rounds
from tfdyno.measure.cases import FAILED, PENDING
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options, Series, Setup, Task
from tfdyno.results.runs import Measurement
from tfdyno.studies.study import Study


@dataclass(frozen=True)
class Measuring:
    """One study on one device."""

    study: Study
    device: str
    goal: Goal
    options: Options
    progress: Progress
    run: str  # the name that new replicates get
    log: str = ""  # where the user finds what the workers printed
    save: Callable[[Measurement], None] = lambda measurement: None

    def fill_in(self, by_setup: Mapping[Setup, Sequence[Measurement]]) -> None:
        """Finishes the measurements that are pending.

        With one setup, a case takes turns with the others of its group in the study. With several,
        it takes turns with itself in the other setups.
        """
        rows = self._tasks(by_setup)
        if not rows:
            return
        begun = {
            task: Series(replicates=row.replicates, calibration=row.calibration)
            for task, row in rows.items()
        }

        def record(task: Task, series: Series) -> None:
            self._record(task, series, rows[task])

        rounds.measure(list(rows), self.goal, self._options(), self.progress, begun, record)

    def _tasks(self, by_setup: Mapping[Setup, Sequence[Measurement]]) -> dict[Task, Measurement]:
        study, is_paired = self.study, len(by_setup) > 1
        pending = {
            (setup, row.case.key): row
            for setup, rows in by_setup.items()
            for row in rows
            if row.status == PENDING
        }
        first = next(iter(by_setup))
        can_fork = self.device == "cpu" and sys.platform == "linux"  # CUDA and macOS forbid it

        @cache
        def varied(setup: Setup, forks: bool, *variables: tuple[str, str]) -> Setup:
            return replace(setup, forks=forks, variables={**setup.variables, **dict(variables)})

        @cache
        def task_of(setup: Setup, key: str) -> Task:
            case = pending[setup, key].case
            reference = (first, key) if is_paired else (setup, case.reference)
            return Task(
                case,
                varied(setup, can_fork and study.may_fork(case), *study.variables_of(case).items()),
                key if is_paired else study.group_of(case),
                study.process_of(case),
                task_of(*reference) if reference in pending and reference != (setup, key) else None,
                study.is_measured_once(case),
                study.replicate_seconds(case),
                study.steady_seconds(case),
                study.phase_of(case),
            )

        return {task_of(*place): row for place, row in pending.items()}

    def _options(self) -> Options:
        if self.device != "gpu":
            return replace(self.options, starts_ahead=not self.study.setup)
        compiles = self.study.uses_tensorflow and gpu_setup.compiles_tensorflow()
        return replace(
            self.options,
            one_worker_at_a_time=gpus.takes_one_process(),
            compiled_files=gpu_setup.compiled_kernels,
            compile_seconds=gpu_setup.FIRST_COMPILE_SECONDS * compiles,
        )

    def _record(self, task: Task, series: Series, row: Measurement) -> None:
        row.status, row.reason, row.cause = series.status, series.reason, series.cause
        row.replicates, row.calibration = series.replicates, series.calibration
        for replicate in row.replicates:
            replicate.run = replicate.run or self.run
        if row.status == FAILED:
            for more in filter(None, (self._driver_advice, self.log and f"See {self.log}")):
                row.reason = f"{row.reason.rstrip('.')}. {more}"
            if not row.case.tentative:  # those mostly fail with the case that they explain
                where = f" ({task.setup.name})" if task.setup.name else ""
                self.progress.tell_failure(row.case.key + where, row.reason)
        self.save(row)

    @cached_property
    def _driver_advice(self) -> str:
        """Only for a failure, since another build of TensorFlow may work with an older driver."""
        is_needed = self.device == "gpu" and self.study.uses_tensorflow
        return gpu_setup.driver_advice(gpus.find_gpus()["driver"]) if is_needed else ""
