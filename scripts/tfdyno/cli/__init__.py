"""The `tfdyno` command. Each subcommand imports what it needs only when it is chosen."""

import argparse
import sys
from collections.abc import Sequence

from tfdyno.cli import run
from tfdyno.errors import TfdynoError, describe_error


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tfdyno", description="How fast is this machine for TensorFlow work, and why?"
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    run.add_to(commands)
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(version("tfdyno"))
        return 0
    if "handler" not in arguments:
        parser.error("name a command, such as `tfdyno run`")
    try:
        return arguments.handler(arguments)
    except (TfdynoError, OSError) as error:
        print(f"error: {describe_error(error)}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        return 130
