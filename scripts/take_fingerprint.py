"""Describe this machine, and say since which run each study's results are valid."""

import argparse
import json
from pathlib import Path

from tfdyno.files import write_json
from tfdyno.measure import fingerprint, hardware
from tfdyno.workflow import invocation, job, node, paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    node.add_arguments(parser)
    parser.add_argument("--settings", type=json.loads, default={"studies": [], "again": []})
    arguments = parser.parse_args()

    memory = Path(paths.LAST_PROBE.format(target=arguments.target))
    run = invocation.inherited_name() or invocation.new_name()
    arguments.allocation.enter()
    state = fingerprint.probe(
        memory, run, **arguments.settings, shared=arguments.allocation.is_shared()
    )
    write_json(arguments.output, state)
    job.say(f"machine: {hardware.in_brief(state['hardware'])}")


if __name__ == "__main__":
    job.run(main)
