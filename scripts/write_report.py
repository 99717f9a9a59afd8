"""Write the HTML report from a run file, and print its summary."""

import argparse
from pathlib import Path

from tfdyno.analysis import history
from tfdyno.files import write_text
from tfdyno.report import page, terminal
from tfdyno.workflow import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    run = history.load(arguments.run)
    write_text(arguments.output, page.render(run))
    job.say(terminal.summary(run, arguments.output))


if __name__ == "__main__":
    job.run(main)
