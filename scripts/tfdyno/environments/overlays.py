"""An overlay: a virtual environment with some packages of its own, and the rest from another."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from subprocess import CalledProcessError

from tfdyno.environments.installing import Installer, exclusively
from tfdyno.util import streams
from tfdyno.util.errors import BadRequest, last_line
from tfdyno.util.files import digest
from tfdyno.util.redaction import redacted

_COMPLETE = ".complete"


def provide(python: str, requirements: Sequence[str], cache: Path, anew: bool = False) -> str:
    """A Python that is `python` with these requirements. That one's environment is not changed."""
    with exclusively(cache / "overlays/.lock", "install requirements") as installer:
        try:
            beneath = _package_folders(installer, python)
            installed = sorted(str(p) for folder in beneath for p in folder.glob("*.dist-info"))
            wheels = [Path(r).stat().st_mtime_ns for r in requirements if Path(r).is_file()]
            # Not as bare paths, or an editable install's .pth file in them would not be read.
            links = "".join(f"import site; site.addsitedir({str(path)!a})\n" for path in beneath)
            folder = cache / "overlays" / digest([python, installed, requirements, wheels, links])
            own = folder / "bin/python"
            if anew or not (folder / _COMPLETE).exists():
                streams.tell(f"installing {redacted(' '.join(requirements))} in {folder} (once)")
                shutil.rmtree(folder, ignore_errors=True)
                installer.run(python, "-m", "venv", folder)
                (_package_folders(installer, own)[0] / "beneath.pth").write_text(links)
                # Not uv, which would overlook the packages beneath and install them again.
                installer.pip(own, ["--", *requirements])
                (folder / _COMPLETE).touch()
        except CalledProcessError as error:
            raise BadRequest(
                f"{' '.join(requirements)} could not be installed "
                f"({last_line(error.stderr or error.stdout)}). Check the names and the network."
            ) from None
    return str(own)


def _package_folders(installer: Installer, python: str | Path) -> list[Path]:
    listing = installer.run(python, "-c", "import site; print(*site.getsitepackages(), sep='\\n')")
    return [folder for folder in map(Path, listing.splitlines()) if folder.is_dir()]
