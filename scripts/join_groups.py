"""Check the total count of the resharded groups, and make one shard set of them."""

import argparse
import json
from pathlib import Path

from tfdyno.records import groups
from tfdyno.workflow import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("groups", type=Path, nargs="+")
    parser.add_argument("--settings", type=json.loads, required=True, help="the config's reshard")
    arguments = parser.parse_args()

    inputs, name = groups.whole_inputs(arguments.settings["files"]), arguments.settings["name"]
    records, shards = groups.join(inputs, arguments.groups, arguments.output, name)
    job.say(f"all {records:,} records are in {shards:,} shards in {arguments.output.absolute()}")


if __name__ == "__main__":
    job.run(main)
