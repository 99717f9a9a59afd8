"""Sizes as people write them."""

import re
from fractions import Fraction

from tfdyno.errors import BadRequest

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(text: str | int) -> int:
    """Bytes in `200MB`, `1.5 GiB` or `4096`. MB is a power of 1000, MiB of 1024."""
    size = 0
    if match := _SIZE.fullmatch(str(text).strip()):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = int(Fraction(number) * (1024 if binary else 1000) ** power)
    if size < 1:
        raise BadRequest(f"{text!r} is not a size. Write it like 200MB, 1.5GiB or 4096.")
    return size


def format_size(size: int) -> str:
    """The shortest exact form, such as `2GB` or `1500kB`."""
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if size % 1000**power == 0:
            return f"{size // 1000**power}{unit}"
    return f"{size}B"
