"""What a long history adds to a run, as a ratio to only parsing its JSON.

The runs are copies of a work directory's latest one, each with other timings.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from tfdyno.measure.timing import time_call
from tfdyno.results import history

_PARSE = (
    "import json, pathlib, sys\nfor p in pathlib.Path(sys.argv[1]).iterdir(): json.load(p.open())"
)
# A run's last two steps, which are the ones that read the history.
_PUBLISH = """
from pathlib import Path
from tfdyno.workdir import publishing
newest = max(Path("history").iterdir())
publishing.write_tables(newest)
publishing.write_report(newest)
"""
_LOAD = "import sys, tfdyno; tfdyno.results.load(sys.argv[1])"


def write_copies(source: Path, folder: Path, count: int) -> None:
    run, generator = history.latest(source, []), random.Random(0)
    steady = [(r, r.timings["steady"]) for m in run.measurements for r in m.replicates]
    for number in range(count):
        run.name = f"{datetime(2020, 1, 1) + timedelta(days=number):%Y%m%dT%H%M%SZ}-0000"
        for measurement in run.measurements:
            measurement.run = run.name
        for replicate, times in steady:
            factor = generator.lognormvariate(0, 0.05)
            replicate.timings["steady"] = [float(f"{time * factor:.5g}") for time in times]
            replicate.run = run.name
        history.add(folder, run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a work directory or a run file")
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        long, short = Path(name, "long"), Path(name, "short")
        write_copies(arguments.directory, long / "history", arguments.runs)
        write_copies(arguments.directory, short / "history", 2)
        megabytes = sum(path.stat().st_size for path in long.glob("history/*")) / 1e6

        def seconds(code: str, work: Path = long) -> float:
            command = [sys.executable, "-c", code, "history"]
            return time_call(
                lambda: subprocess.run(command, cwd=work, check=True, capture_output=True)
            )

        times = {"the tables and the report, the first time": seconds(_PUBLISH)}
        jobs = {
            "parsing their JSON": (_PARSE, long),
            "the tables and the report": (_PUBLISH, long),
            "the same with a history of two runs": (_PUBLISH, short),
        }
        rounds = [[seconds(*job) for job in jobs.values()] for _ in range(3)]
        times |= zip(jobs, map(median, zip(*rounds, strict=True)), strict=True)
        times["results.load"] = seconds(_LOAD)
    print(f"{arguments.runs:,} runs, {megabytes:.0f} MB")
    for job, time in times.items():
        print(f"{job}: {time:.1f} s, {time / times['parsing their JSON']:.1f} times the parsing")


if __name__ == "__main__":
    main()
