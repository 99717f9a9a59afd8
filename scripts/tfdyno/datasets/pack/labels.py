"""A table's column of labels, and its column of splits."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdyno.datasets.pack import class_names
from tfdyno.datasets.pack.cells import values_of
from tfdyno.datasets.pack.column_types import BOOL, STRING, ColumnType, simplified
from tfdyno.datasets.pack.numbers import INT64
from tfdyno.datasets.pack.request import Remarks
from tfdyno.datasets.pack.splitting import NO_LABEL, SPLITS
from tfdyno.records.features import Feature
from tfdyno.util.errors import BadRequest
from tfdyno.util.split_names import other_words, splits_named

_FEW_CLASSES, _MOST_SCATTERED_CLASSES, _EXAMPLES_A_CLASS = 20, 1000, 5


@dataclass(frozen=True)
class Lookup:
    """The number of the class, or of the split, for each different cell of a column."""

    column: str
    cells: pa.Array
    numbers: np.ndarray
    names: tuple[str, ...]  # by number

    def __call__(self, cells: pa.Array) -> np.ndarray:
        places = pc.index_in(as_text(cells), self.cells).fill_null(-1)
        return np.append(self.numbers, NO_LABEL)[places.to_numpy()]


def as_text(cells: pa.Array) -> pa.Array:
    return simplified(cells).cast(pa.string())


def classes(
    kind: ColumnType, cells: list[str], rows: int, remarks: Remarks
) -> tuple[ColumnType, Lookup | None]:
    """The label's type and classes, from its different `cells`. A quantity has no classes."""
    column, texts = kind.feature.name, pa.array(cells, pa.string())
    if kind.holds == STRING:
        tidied = [class_names.tidy(cell) if cell.strip() else None for cell in cells]
        if not any(tidied):
            raise BadRequest(f"{column} is empty in every row. Choose another --label.")
        feature = class_names.label_feature(column, filter(None, tidied), remarks)
        by_name = {name: number for number, name in enumerate(feature.class_names)}
        numbers = np.array([by_name[name] if name else NO_LABEL for name in tidied])
        return replace(kind, feature=feature), Lookup(column, texts, numbers, feature.class_names)

    values = values_of(texts, kind, is_text=True)
    is_missing = pc.is_null(values, nan_is_null=True).to_numpy(zero_copy_only=False)
    values = values.fill_null(0).to_numpy()
    known = np.unique(values[~is_missing])
    if not len(known) or not np.isfinite(known).all() or (known % 1).any():
        return kind, None
    # Class numbers leave few gaps, or each comes often. Prices do neither.
    is_dense = known[-1] < max(_FEW_CLASSES, min(2 * len(known), rows // 2))
    come_often = len(known) <= min(_MOST_SCATTERED_CLASSES, rows // _EXAMPLES_A_CLASS)
    if known[0] >= 0 and (is_dense or (come_often and known[-1] < _MOST_SCATTERED_CLASSES)):
        used, known = known, np.arange(2 if kind.holds == BOOL else known[-1] + 1)
        names = ("false", "true") if kind.holds == BOOL else tuple(str(int(n)) for n in known)
        kind = replace(kind, feature=Feature(column, INT64, classes=len(names), class_names=names))
        unused = [names[int(number)] for number in np.setdiff1d(known, used)]
        remarks.note_some(f"{column} keeps its numbers, so these classes have no example", unused)
    elif come_often:  # such as -1 and 1, which only guide the splits
        names = tuple(str(int(number)) for number in known)
    else:
        return kind, None
    numbers = np.where(is_missing, NO_LABEL, np.searchsorted(known, values))
    return kind, Lookup(column, texts, numbers, names)


def splits(column: str, cells: list[str]) -> Lookup | None:
    """The user's own splits, if one of the column's different `cells` names train."""
    named = [[] if other_words(cell) else splits_named(cell) for cell in cells]
    numbers = np.array([SPLITS.index(own[0]) if len(own) == 1 else -1 for own in named])
    return Lookup(column, pa.array(cells), numbers, SPLITS) if 0 in numbers else None
