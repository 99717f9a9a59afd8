"""Records unchanged runs, and counts what `compare` makes of every pair of them.

`record` adds one run of `quick` to FOLDER, alone or beside a program that loads a core in bursts.
`judge` also multiplies one case's recorded times at a time, as more work in it would.
"""

import argparse
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from neighbour import bursts

from tfdyno.results import comparison, history
from tfdyno.results.conditions import DISTURBED
from tfdyno.results.summaries import Result, summarise


def record(folder: Path, has_neighbour: bool, options: list[str]) -> None:
    command = [sys.executable, "-m", "tfdyno", "run", "--again", "--directory", folder / "work"]
    with bursts(has_neighbour):
        subprocess.run([*map(str, command), *options], check=True)
    kind = "bursts" if has_neighbour else "quiet"
    run = history.latest(folder / "work", []).name
    shutil.copy(folder / "work/history" / f"{run}.json", folder / f"{kind}-{run}.json")


def with_more_work(result: Result, factor: float) -> Result:
    times = {at: time * factor for at, time in result.undisturbed.times.items()}
    return replace(result, undisturbed=replace(result.undisturbed, times=times))


def judge(folder: Path, factor: float) -> None:
    runs = {path.stem: summarise(history.load(path)) for path in sorted(folder.glob("*-*.json"))}
    counts: dict[str, Counter[str]] = {}
    for (one, base), (other, new) in permutations(runs.items(), 2):
        count = counts.setdefault(f"{one.split('-')[0]}, then {other.split('-')[0]}", Counter())
        changes = comparison.compare(base, new)
        alarms = [change.subject.case.key for change in changes if change.is_regression]
        count.update(pairs=1, alarms=int(bool(alarms)))
        if alarms:
            print(f"a false alarm between {one} and {other}: {', '.join(alarms[:3])}")
        for change in changes:
            if change.ratio and change.new:
                found = comparison.judge(change.base, with_more_work(change.new, factor))
                is_disturbed = found.reason.startswith(DISTURBED)
                count.update(cases=1, caught=found.is_regression, disturbed=is_disturbed)
    for kind, count in counts.items():
        print(
            f"{kind}: exit 1 in {count['alarms']} of {count['pairs']} pairs; "
            f"{factor}× the time in one case: {count['caught'] / count['cases']:.1%} caught, "
            f"{count['disturbed'] / count['cases']:.1%} {DISTURBED}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the run.")
    parser.add_argument("action", choices=("record", "judge"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bursts", action="store_true")
    parser.add_argument("--factor", type=float, default=1.5)
    arguments, options = parser.parse_known_args()
    if arguments.action == "record":
        record(arguments.folder, arguments.bursts, options)
    else:
        judge(arguments.folder, arguments.factor)


if __name__ == "__main__":
    main()
