"""Gather one target's measurements, with a failed row for each that is missing."""

import argparse
import json
from pathlib import Path

from tfdyno.files import write_json
from tfdyno.workflow import invocation, job
from tfdyno.workflow.collect import collect_target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--plan", type=json.loads, required=True, help="from the Snakefile")
    arguments = parser.parse_args()

    name = invocation.inherited_name() or invocation.new_name()
    write_json(arguments.output, collect_target(name, arguments.plan))


if __name__ == "__main__":
    job.run(main)
