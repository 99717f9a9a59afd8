"""`tfdyno run`."""

import argparse
from pathlib import Path
from typing import Any

from tfdyno.errors import BadRequest


def add_to(commands: Any) -> None:
    parser = commands.add_parser("run", help="measure this machine and write the report")
    option = parser.add_argument
    option("--preset", metavar="smoke|quick|full", help="how much to measure (default: quick)")
    option("--directory", type=Path, default=Path(), metavar="DIR", help="the work directory")
    option("--configfile", type=Path, action="append", default=[], metavar="FILE", help="settings")
    option("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting")
    option("--study", action="append", metavar="NAME", help="measure only this study")
    option("--again", action="store_true", default=None, help="measure even what has a result")
    option("--no-conda", action="store_true", help="run in the current Python environment")
    option("--profile", metavar="NAME", help="a Snakemake profile")
    option("snakemake", nargs="*", metavar="-- SNAKEMAKE ARGS", help="passed on to Snakemake")
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tfdyno import config
    from tfdyno.config.reading import Layer, read_assignment, read_file
    from tfdyno.workflow import paths
    from tfdyno.workflow.launch import launch

    directory = arguments.directory.expanduser().absolute()
    flags = {"preset": arguments.preset, "studies": arguments.study, "again": arguments.again}
    layers = [
        *(read_file(path.expanduser()) for path in arguments.configfile),
        *map(read_assignment, arguments.set),
        Layer({key: value for key, value in flags.items() if value}, "command line", Path.cwd()),
    ]
    settings = config.resolve(paths.ROOT / "config.yaml", directory, layers)
    extra = list(arguments.snakemake)
    for word in extra:
        if word.partition("=")[0] in ("--directory", "-d", "--configfile", "--configfiles"):
            raise BadRequest(f"give {word} to tfdyno, before the `--`, rather than to Snakemake.")
    if arguments.profile:
        extra += ["--profile", _find_profile(arguments.profile, paths.ROOT / "profiles")]
    return launch(directory, settings, not arguments.no_conda, extra)


def _find_profile(name: str, shipped: Path) -> str:
    """Snakemake starts in the work directory, so a folder is passed by its full path."""
    folders = (Path(name).expanduser().absolute(), shipped / name)
    return next((str(folder) for folder in folders if folder.is_dir()), name)
