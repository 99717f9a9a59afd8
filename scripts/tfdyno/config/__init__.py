"""The workflow's settings: defaults, overlaid by the user's, checked, and completed by a preset."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfdyno.config.checking import clean
from tfdyno.config.combinations import check_combination, require_files_to_reshard
from tfdyno.config.reading import Layer, read_file

__all__ = ["require_files_to_reshard", "resolve"]
_PRESETS = Path(__file__).with_name("presets.yaml")


def resolve(defaults: Path, directory: Path, overrides: Iterable[Layer] = ()) -> dict[str, Any]:
    """Later layers win: the defaults, the work directory's config.yaml, then the overrides."""
    layers = [read_file(defaults)]
    if (directory / "config.yaml").exists():
        layers.append(read_file(directory / "config.yaml"))
    settings: dict[str, Any] = {}
    for layer in (*layers, *overrides):
        _overlay(settings, clean(layer))
    presets = read_file(_PRESETS)
    preset = Layer(presets.values[settings["preset"]], presets.origin, presets.folder)
    _overlay(settings, clean(preset), only_nulls=True)
    check_combination(settings)
    return settings


def _overlay(base: dict[str, Any], top: dict[str, Any], only_nulls: bool = False) -> None:
    for key, value in top.items():
        if isinstance(value, dict):
            _overlay(base.setdefault(key, {}), value, only_nulls)
        elif not only_nulls or base.get(key) is None:
            base[key] = value
