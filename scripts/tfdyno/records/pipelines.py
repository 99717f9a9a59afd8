"""`dataset`: record files as a tf.data pipeline."""

import linecache
import os
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from tfdyno.records.reader import DEFAULT_MAX_RECORD_SIZE
from tfdyno.util.files import digest
from tfdyno.util.split_names import other_words, splits_named


def dataset(
    path: str | os.PathLike[str], split: str = "train", size: int | Sequence[int] | None = None
) -> Any:
    """A `tf.data.Dataset` of dicts, with images decoded, and fitted to `size` if that is given.

    It runs the code that `tfdyno inspect --code` prints, so the two cannot differ.
    """
    from tfdyno.records import contents, inputs, pipeline_code

    sides: Any = (size, size) if isinstance(size, Integral) else size
    if sides is not None:
        if len(sides) != 2 or not all(isinstance(n, Integral) and int(n) > 0 for n in sides):
            raise ValueError(f"size is {size!r}. Give a height and a width, such as (224, 224).")
        sides = tuple(map(int, sides))
    found = contents.describe(inputs.find([os.fspath(path)]), DEFAULT_MAX_RECORD_SIZE)
    usual_name = split if other_words(split) else "+".join(splits_named(split))
    name = split if split in found.files else usual_name
    if name not in found.files:
        raise ValueError(f"{path} has no split {split!r}. It has: {', '.join(found.files)}.")
    if sides and all(feature.encoding != "image" for feature in found.features):
        raise ValueError(
            f"{path} has no feature that is an image file in every record. Leave size out."
        )
    for text in found.left_out:
        warnings.warn(text, stacklevel=2)
    code = pipeline_code.definitions(found)
    # TensorFlow's AutoGraph and Python's tracebacks look the source up by this name.
    file = f"<tfdyno pipeline {digest(code)}>"
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(code, file, "exec"), names)
    return names["load"](name, sides)
