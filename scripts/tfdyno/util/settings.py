"""How a setting is declared: once, as a dataclass field with a type, a default and a line of help.

Jobs use those dataclasses as they are. Only the controller validates, in `config/validation.py`.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Annotated, Any, TypeVar, get_type_hints

PRESETS = ("smoke", "quick", "full")
MB, GB, GIB = 10**6, 10**9, 2**30
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Range:
    least: int  # an int may equal it, and a float must be above it
    most: int
    unit: str = ""


@dataclass(frozen=True)
class Pattern:
    regex: str
    description: str


@dataclass(frozen=True)
class Choice:
    """In place of a Literal, where the words are not known until the program runs."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class Items:
    """The limits of a list."""

    most: int = 200
    may_repeat: bool = False
    description: str = ""
    least: int = 1


class Reading(Enum):
    """How a value is read from its text."""

    PATH = auto()  # a relative one starts where it was written
    SIZE = auto()  # bytes, written like 200MB


Count = Annotated[int, Range(1, 10**9)]
FileCount = Annotated[int, Range(1, 99_999)]
Seconds = Annotated[float, Range(0, 3600)]
Size = Annotated[int, Reading.SIZE]
PathText = Annotated[str, Reading.PATH]
Function = Annotated[PathText, Pattern(r"\.py:\w+$", "a function, written like file.py:function")]
Word = Annotated[
    str,
    Pattern(
        r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", "a name of letters, digits, dots, dashes and underscores"
    ),
]


def setting(default: _Value, help: str) -> _Value:
    return field(default_factory=lambda: copy(default), metadata={"help": help, "default": default})


def by_preset(help: str, *, smoke: _Value, quick: _Value, full: _Value) -> _Value:
    """Null in the config, until the preset fills it. Outside the workflow it is as in `quick`."""
    presets = dict(zip(PRESETS, (smoke, quick, full), strict=True))
    return field(default_factory=lambda: copy(quick), metadata={"help": help, "presets": presets})


@dataclass(frozen=True)
class Setting:
    name: str
    hint: Any  # its type annotation
    help: str
    default: Any = None
    presets: Mapping[str, object] | None = None

    @property
    def is_size(self) -> bool:
        return self.hint in (Size, Size | None)

    @property
    def is_text(self) -> bool:
        """Whether it is one piece of free text, and so no YAML on the command line."""
        kinds = (str, Word, PathText, Function, Size)
        return any(self.hint in (kind, kind | None) for kind in kinds)


def declared_in(section: type) -> list[Setting]:
    hints = get_type_hints(section, include_extras=True)
    return [Setting(entry.name, hints[entry.name], **entry.metadata) for entry in fields(section)]
