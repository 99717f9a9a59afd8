"""What the user asks of `pack`, and what it finds on its way."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from tfdyno.util.errors import TfdynoError
from tfdyno.util.text import counted, first_few

Advance = Callable[[int], object]
Bar = Callable[[str, int | None], AbstractContextManager[Advance]]  # from a title and a total


@contextmanager
def _no_bar(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda count: None


@dataclass(frozen=True)
class Request:
    source: Path
    shards: int | None = None
    size: int = 128_000_000
    fractions: tuple[Fraction, ...] | None = None
    label: str | None = None
    image: str | None = None
    resize: int | None = None
    skip_bad: bool = False
    seed: int = 0
    force: bool = False
    bar: Bar = _no_bar


class Bad(NamedTuple):
    """An image or a row that cannot be packed."""

    path: str
    cause: str


class BadExamples(TfdynoError):
    def __init__(self, bad: list[Bad], fix: str) -> None:
        count = counted(len(bad), "example")
        super().__init__(f"{count} cannot be packed, so nothing was written. {fix}")
        self.bad = bad


@dataclass
class Remarks:
    """What was not simply taken as it was."""

    notes: list[str] = field(default_factory=list)
    bad: list[Bad] = field(default_factory=list)
    converted: Counter[str] = field(default_factory=Counter)  # by the reason
    passed_over: list[str] = field(default_factory=list)

    def note_some(self, text: str, names: list[str]) -> None:
        if names:
            self.notes.append(f"{text}: {first_few(names, 3)}")

    def require_no_bad(self, request: Request) -> None:
        if self.bad and not request.skip_bad:
            raise BadExamples(self.bad, "Repair the source, or add --skip-bad to leave those out.")
