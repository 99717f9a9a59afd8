"""Reads settings from files and from `--set`. Values stay text until the schema types them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from tfdyno.errors import BadRequest


@dataclass(frozen=True)
class Layer:
    values: Any
    origin: str  # for messages
    folder: Path  # where its relative paths start


@cache
def schema() -> dict[str, Any]:
    return YAML(typ="safe", pure=True).load(Path(__file__).with_name("schema.yaml"))


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return YAML(typ="base", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadRequest(f"{origin}{line}: {error.problem}. Correct the YAML there.") from None
    except YAMLError as error:
        cause = str(error).splitlines()[0]
        raise BadRequest(f"{origin} is not text in UTF-8 ({cause}). Save it as UTF-8.") from None


def read_file(path: Path) -> Layer:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadRequest(f"cannot read the config file {path}: {error.strerror}.") from None
    return Layer(_parse(content, str(path)), str(path), path.absolute().parent)


def read_assignment(assignment: str) -> Layer:
    key, equals, text = assignment.partition("=")
    origin = f"--set {assignment}"
    if not equals:
        raise BadRequest(f"{origin}: write it as KEY=VALUE, such as data.source=idx.")
    parts = key.strip().split(".")
    rule = schema()
    for part in parts:
        rule = rule.get("properties", {}).get(part, {})
    # A label or a path may hold characters that mean something in YAML.
    is_plain_text = "string" in rule.get("type", ()) and not text.startswith(("'", '"'))
    value = text if is_plain_text else _parse(text, origin)
    for part in reversed(parts):
        value = {part: value}
    return Layer(value, origin, Path.cwd())
