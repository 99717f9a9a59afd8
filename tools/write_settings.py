"""Write config.yaml and its JSON schema: `uv run tools/write_settings.py`."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from tfdyno.config.sections import SETTINGS
from tfdyno.config.validation import json_schema
from tfdyno.util.settings import GIB, Setting
from tfdyno.util.units import format_size

ROOT = Path(__file__).resolve().parents[1]
_SCHEMA = "docs/config.schema.json"
_HEAD = f"""# yaml-language-server: $schema={_SCHEMA}
# Every setting, with its default. To change one, put it in a config.yaml in your work directory,
# or pass `--set KEY=VALUE`. The preset fills in a null where a comment gives its values.
# Written by tools/write_settings.py.
"""


def _typed(entry: Setting, value: object) -> str:
    """As a user would write it."""
    if entry.is_size and isinstance(value, int):
        return format_size(value) if value % GIB else f"{value // GIB}GiB"
    return json.dumps(value).replace('"', "")


def _yaml() -> Iterator[str]:
    yield _HEAD
    previous = ""
    for key, entry in SETTINGS.items():
        section = key.rpartition(".")[0]
        if section != previous:
            yield f"\n{(previous := section)}:"
        indent = "  " if section else ""
        comment, line = entry.help.replace("`", ""), f"{entry.name}: {_typed(entry, entry.default)}"
        if entry.presets:
            values = (f"{name} {_typed(entry, value)}" for name, value in entry.presets.items())
            notes = [comment, "; ".join(values)]
        elif len(indent + line + comment) < 98:
            notes, line = [], f"{line} # {comment}"
        else:
            notes = [comment]
        yield from (f"{indent}# {part}" for note in notes for part in textwrap.wrap(note, 96))
        yield indent + line


def files() -> dict[Path, str]:
    return {
        ROOT / "config.yaml": "\n".join(_yaml()) + "\n",
        ROOT / _SCHEMA: json.dumps(json_schema(), indent=1, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
