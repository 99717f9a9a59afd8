"""Turns the names of folders, or the text of labels, into numbered classes."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from tfdyno.datasets.arrays import MOST_CLASSES
from tfdyno.datasets.pack.request import Remarks
from tfdyno.records.features import Feature
from tfdyno.util.errors import BadRequest
from tfdyno.util.text import escaped


def tidy(name: str) -> str:
    """A name as one line, with the same accents and spaces on every system."""
    return escaped(" ".join(unicodedata.normalize("NFC", name).split())) or "_"


def caseless(name: str) -> str:
    """The form in which a column's name is compared with what the user typed."""
    return tidy(name).casefold()


def label_feature(name: str, classes: Iterable[str], remarks: Remarks) -> Feature:
    """The feature for tidy class names, which are numbered in sorted order."""
    names = sorted(set(classes))
    if len(names) > MOST_CLASSES:
        raise too_many(name)
    spellings = Counter(map(_loosely, names))
    alike = sorted((n for n in names if spellings[_loosely(n)] > 1), key=_loosely)
    remarks.note_some("these are different classes, but may be one in two spellings", alike)
    return Feature(name, "int64", classes=len(names), class_names=tuple(names))


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def too_many(name: str) -> BadRequest:
    return BadRequest(
        f"{name} has more than {MOST_CLASSES:,} different classes. Choose another label, or none."
    )
