"""Say that the environment in which this runs is ready. Snakemake builds it beforehand."""

import argparse
import sys
from importlib import metadata

from tfdyno.workflow import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    arguments = parser.parse_args()

    for package in sorted(f"{found.name} {found.version}" for found in metadata.distributions()):
        print(package, file=sys.stderr)
    job.say(f"the environment {arguments.name} is ready")


if __name__ == "__main__":
    job.run(main)
