"""Write the locks of envs/NAME.yaml: `uv run tools/lock_environments.py [NAME...]`.

The locks name packages and hashes but no addresses, so they work through any mirror.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler
from ruamel.yaml import YAML

from tfdyno.workflow.conda import CHANNEL

ENVS = Path(__file__).resolve().parents[1] / "envs"
_NOTICE = "# Written by tools/lock_environments.py."
_OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
_WITHOUT_DEPENDENCIES = {"source"}
_INSTALL = """#!/usr/bin/env bash
{notice}
set -euo pipefail
env -u PYTHONPATH -u PYTHONHOME "$CONDA_PREFIX/bin/python" -s -m pip install \\
  --quiet --no-deps --require-hashes --requirement /dev/stdin <<'REQUIREMENTS'
{requirements}REQUIREMENTS
"""


def lock(environment: Path) -> None:
    dependencies = YAML(typ="safe").load(environment)["dependencies"]
    from_conda = [entry for entry in dependencies if isinstance(entry, str)]
    from_pip = [line for entry in dependencies if isinstance(entry, dict) for line in entry["pip"]]

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _OLDEST_SYSTEM.items()
    ]
    solving = rattler.solve(
        [CHANNEL], from_conda, platforms=["linux-64", "noarch"], virtual_packages=system
    )
    pins = [f"{CHANNEL}::{r.name.normalized}={r.version}={r.build}" for r in asyncio.run(solving)]
    environment.with_suffix(".linux-64.pin.txt").write_text("\n".join([_NOTICE, *sorted(pins), ""]))

    if from_pip:
        command = ["uv", "pip", "compile", "-", "--quiet", "--generate-hashes", "--no-header"]
        command += ["--no-annotate", "--python-version", "3.12"]
        command += ["--python-platform", "x86_64-manylinux_2_28"]
        command += ["--no-deps"] if environment.stem in _WITHOUT_DEPENDENCIES else []
        requirements = subprocess.check_output(command, input="\n".join(from_pip), text=True)
        script = _INSTALL.format(notice=_NOTICE, requirements=requirements)
        environment.with_suffix(".post-deploy.sh").write_text(script)


if __name__ == "__main__":
    for path in [ENVS / f"{name}.yaml" for name in sys.argv[1:]] or sorted(ENVS.glob("*.yaml")):
        lock(path)
