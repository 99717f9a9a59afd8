"""Each case's time in slices among its group, as a ratio to its time without interruption.

Both are taken in the same round. Needs tfdyno[all], and a work directory that has a run.
"""

import argparse
import math
import os
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean as mean

from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.cases import Replicate
from tfdyno.measure.round import Group, Round
from tfdyno.measure.tasks import Options, Task
from tfdyno.report.contents import headlines
from tfdyno.results import formatting, history
from tfdyno.results.statistics import geometric_mean
from tfdyno.studies import STUDIES, setups
from tfdyno.studies.presentation import analyse, sections_of
from tfdyno.studies.study import Context, Study
from tfdyno.util.files import SCRATCH_NAME

SCRATCH = Path("data", SCRATCH_NAME)


def seconds_of(fresh: Round, groups: list[Group]) -> dict[str, float]:
    outcomes = (outcome for group in groups for outcome in fresh.measure(group))
    return {
        task.case.key: replace(result, round=1).seconds
        for task, result, _ in outcomes
        if isinstance(result, Replicate)
    }


def one_round(study: Study, options: Options, number: int) -> dict[str, float]:
    setup = setups.for_study(study, "cpu", setups.Python(), Path(study.data or "data"))
    groups: dict[str, Group] = {}
    cases = study.cases(study.settings(), Context(cores=usable_cores()))
    for case in (case for case in cases if not case.tentative):
        task = Task(case, setup, study.group_of(case), study.process_of(case))
        groups[task.group] = (*groups.get(task.group, ()), task)
    times: dict[bool, dict[str, float]] = {True: {}, False: {}}
    with Round(options, number, only_steady=True, calibrate_every=math.inf) as fresh:
        for group in fresh.in_order(list(groups.values())):
            for is_sliced in (True, False)[:: 1 if number % 2 else -1]:
                apart: list[Group] = [(task,) for task in group]
                times[is_sliced] |= seconds_of(fresh, [group] if is_sliced else apart)
    shutil.rmtree(SCRATCH, ignore_errors=True)
    return {key: seconds / times[False][key] for key, seconds in times[True].items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a work directory")
    parser.add_argument("--replicates", type=int, default=4)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments = parser.parse_args()
    os.chdir(arguments.directory)
    run = history.latest(Path(), [])
    headline_keys = {r.case.key for r in headlines(analyse(run), sections_of(run))}

    for study in map(STUDIES.__getitem__, arguments.studies):
        options = Options(scratch=SCRATCH, log=os.open(os.devnull, os.O_WRONLY))
        rounds = [one_round(study, options, number) for number in range(arguments.replicates)]
        whole = geometric_mean([mean(ratios.values()) for ratios in rounds])
        print(f"{study.name}: {formatting.times(whole)} over {len(rounds[0])} cases", flush=True)
        by_case = {key: geometric_mean([ratios[key] for ratios in rounds]) for key in rounds[0]}
        furthest = sorted(by_case, key=lambda key: -by_case[key].factor)[:3]
        for key in dict.fromkeys([*furthest, *(key for key in by_case if key in headline_keys)]):
            label = ", a headline" * (key in headline_keys)
            print(f"  {key}{label}: {formatting.times(by_case[key])}", flush=True)


if __name__ == "__main__":
    main()
