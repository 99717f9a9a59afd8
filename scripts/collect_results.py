"""Gather the measurements into one run file, and add it to the history if it is new."""

import argparse
import json
from pathlib import Path

from tfdyno.analysis import history
from tfdyno.files import write_json
from tfdyno.workflow import invocation, job, paths
from tfdyno.workflow.collect import collect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--plan", type=json.loads, required=True, help="from the Snakefile")
    arguments = parser.parse_args()

    name = invocation.inherited_name() or invocation.new_name()
    run = collect(name, arguments.plan)
    history.add(Path(paths.HISTORY), run)
    write_json(arguments.output, run.to_json())
    if run.name != name:
        job.say("nothing new to measure; `--again` measures regardless")


if __name__ == "__main__":
    job.run(main)
