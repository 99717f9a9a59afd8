"""How `explain` and `versus` are told of a script, its arguments and its Python."""

import argparse


def add_to(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "scripts", nargs="*", metavar="SCRIPT", help="a Python file, a notebook or a .keras file"
    )
    option("-m", dest="module", metavar="MODULE", help="a module to run, in place of a file")
    option("--python", metavar="PATH", help="the Python that runs it (default: yours, or tfdyno's)")
    parser.set_defaults(arguments=[], snakemake=[])


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """What follows `--` becomes `arguments`, which argparse would take for its own."""
    end = words.index("--") if "--" in words else len(words)
    arguments, unknown = parser.parse_known_args(words[:end])
    if options := [word for word in unknown if word.startswith("-")]:
        parser.error(f"{words[0]} has no {options[0]}. A script's own arguments go after `--`")
    arguments.scripts += unknown  # argparse takes only those that stand together
    arguments.arguments = words[end + 1 :]
    return arguments


def usual_python(arguments: argparse.Namespace) -> str | None:
    from tfdyno.explain import pythons

    return None if arguments.python or arguments.no_conda else pythons.on_the_path()
