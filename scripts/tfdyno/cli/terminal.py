"""Printing and progress bars."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tfdyno.util.text import escaped

RUN_SOURCE = "a work directory, or a run file from history/"


def show(*lines: str, file: TextIO | None = None) -> None:
    """Prints lines with control characters escaped, since names from files may contain them."""
    for line in lines:
        print(escaped(line), file=file)


def show_skipped(unreadable: Sequence[str]) -> None:
    show(*(f"skipped: {reason}" for reason in dict.fromkeys(unreadable)), file=sys.stderr)


@contextmanager
def progress_bar(
    files: Sequence[object], passes: int = 1
) -> Iterator[Callable[[int], object] | None]:
    """Yields a function to call with each number of bytes read, or None without a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    on_disk = [path.stat().st_size for path in files if isinstance(path, Path) and path.is_file()]
    total = sum(on_disk) if len(on_disk) == len(files) else None
    with tqdm(total=total, unit="B", unit_scale=True, delay=0.5, leave=False) as bar:
        yield lambda count: bar.update(count // passes)


@contextmanager
def counting_bar(title: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each number of examples done. Only a terminal shows it."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=total, unit=" examples", unit_scale=True, leave=False) as bar:
        yield bar.update
