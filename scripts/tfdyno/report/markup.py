"""Markdown in which the user's text stays text."""

import re
from collections.abc import Sequence

from tfdyno.util.text import CODE, escaped


def plain(text: str) -> str:
    """The text on one line, with everything escaped that Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|#~&$]", r"\\\g<0>", escaped(" ".join(text.split())))


def listed(items: Sequence[str]) -> str:
    """Code goes in quotes, since a ticket would show its backticks once they are escaped."""
    return "\n".join("- " + plain(CODE.sub(r"“\1”", item)) for item in items)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first row holds the headings. The first `left` columns are aligned left."""
    lines = [" | ".join(map(plain, row)) for row in rows]
    lines.insert(1, " | ".join("---" + ":" * (at >= left) for at in range(len(rows[0]))))
    return "\n".join(f"| {line} |" for line in lines)
