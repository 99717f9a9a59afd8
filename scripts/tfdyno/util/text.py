"""Text for the terminal: escaping, short lists, plurals and aligned columns."""

import re
from collections.abc import Sequence

# Controls, line separators, what reorders a line, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Messages mark code with backticks, for the terminal.
CODE = re.compile("`([^`]+)`")


def escaped(text: str, keep: str = "") -> str:
    """The text with each control character escaped as in Python, except those in `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def first_few(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(table: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The table as lines. The first `left` columns are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in table
    ]
