"""Describe this machine, and say since which run each study's results are valid."""

import argparse
import json
from pathlib import Path

from tfdyno.files import write_json
from tfdyno.measure import fingerprint
from tfdyno.workflow import invocation, job, paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--target", default="by-hand")
    parser.add_argument("--settings", type=json.loads, default={"studies": [], "again": []})
    arguments = parser.parse_args()

    memory = Path(paths.LAST_PROBE.format(target=arguments.target))
    run = invocation.inherited_name() or invocation.new_name()
    state = fingerprint.probe(memory, run, **arguments.settings)
    write_json(arguments.output, state)
    hardware = state["hardware"]
    gpu = "; ".join(hardware["gpu"]["devices"]) or "no usable GPU"
    cores = f"{hardware['usable_cores']} usable core{'s' * (hardware['usable_cores'] > 1)}"
    job.say(f"machine: {hardware['cpu']}, {cores}, {gpu}")


if __name__ == "__main__":
    job.run(main)
