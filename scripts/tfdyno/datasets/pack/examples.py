"""What the stages of `pack` hand to each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfdyno.records.buckets import KeyedBlock
from tfdyno.records.encoding import Column
from tfdyno.records.features import Feature

IMAGE, LABEL, PATH = "image", "label", "path"


@dataclass
class Listing:
    """Image files that have not been opened yet."""

    folder: Path  # at which their paths start
    features: list[Feature]  # all but the image
    columns: dict[str, Column]
    class_names: list[str]
    strata: np.ndarray


@dataclass
class Examples:
    """A data set that is ready to be written."""

    features: list[Feature]
    class_names: list[str]
    counts: np.ndarray  # for each split: of the examples without a class, then of each class
    blocks: Iterable[KeyedBlock]  # shuffled, with each record's split as its key
