"""Reads numbers from text, and tells which types hold them without loss."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

POINT, COMMA = ".", ","  # the decimal marks
INT64, FLOAT32, FLOAT64 = "int64", "float32", "float64"

_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-"])
_GAPS = "\u00a0\u202f\u2009'’"  # between thousands
_FORMS = {
    mark: rf"(?i)^[-+]?((\d+|[1-9]\d?\d?([{other}{_GAPS}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?$|^[-+]?inf(inity)?$"
    for mark, other in ((POINT, COMMA), (COMMA, POINT))
}
_PROBED = 16  # cells, since a cast that fails is slow
_EXACT_IN_FLOAT64 = 2**53
_POWERS_OF_TEN = 10.0 ** np.arange(64)


def filled(cells: pa.Array) -> pa.Array:
    """The cells without spaces around them, and null for words such as `n/a`."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _MISSING), None, cells)


def are_numbers(cells: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(cells, _FORMS[mark])


def has(cells: pa.Array, mark: str) -> bool:
    """Whether any cell has that character."""
    offsets, data = buffers(cells)
    return bool((data[offsets[0] : offsets[-1]] == ord(mark)).any())


def buffers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, data = cells.buffers()
    own = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return own, np.frombuffer(data or b"", np.uint8)


def read(cells: pa.Array, mark: str) -> tuple[pa.Array, pa.Array] | None:
    """The cells in plain notation, and as float64. None if one is not a number."""
    if mark == POINT and (values := _as_floats(cells)) is not None:
        return cells, values
    if are_numbers(filled(cells[:_PROBED]), mark).false_count:
        return None
    cells = filled(cells)
    if are_numbers(cells, mark).false_count:
        return None
    other = COMMA if mark == POINT else POINT
    if has(cells, other) or has(cells, "'") or pc.string_is_ascii(cells).false_count:
        cells = pc.replace_substring_regex(cells, f"[{other}{_GAPS}]", "")
    cells = pc.replace_substring(cells, COMMA, POINT) if mark == COMMA else cells
    return cells, cells.cast(pa.float64())


def _as_floats(cells: pa.Array) -> pa.Array | None:
    try:
        cells[:_PROBED].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def as_integers(cells: pa.Array, values: pa.Array) -> pa.Array:
    """Whole numbers, from both results of `read`. Raises ArrowInvalid if one exceeds int64."""
    floats = values.to_numpy(zero_copy_only=False)
    if np.abs(floats).max(initial=0) < _EXACT_IN_FLOAT64:  # and so none is NaN
        return pa.array(floats.astype(np.int64))
    is_missing = np.isnan(floats)
    if not (np.abs(floats) >= _EXACT_IN_FLOAT64).any():
        return pa.array(np.where(is_missing, 0, floats).astype(np.int64), mask=is_missing)
    digits = pc.replace_substring_regex(cells, r"^\+|\.0*$", "")
    return pc.if_else(pa.array(is_missing), None, digits).cast(pa.int64())


def types_for_text(cells: pa.Array, values: pa.Array) -> set[str]:
    """The types that keep every digit, from both results of `read`."""
    if _has_identifiers(cells):
        return set()
    floats = values.to_numpy(zero_copy_only=False)
    floats = floats[~np.isnan(floats)]
    largest = np.abs(floats).max(initial=0)
    types = types_for_floats(floats) if largest < 1e6 or _fit_float64(cells, values) else set()
    if (
        largest <= 2.0**63
        and (floats == np.rint(floats)).all()
        and not _has_fractions(cells, largest)
    ):
        try:
            if largest >= _EXACT_IN_FLOAT64:
                as_integers(cells, values)
        except pa.ArrowInvalid:
            return types
        types.add(INT64)
    return types


def _has_fractions(cells: pa.Array, largest: float) -> bool:
    """Large numbers may have lost a small fraction on their way to a float."""
    return largest > 1e6 and bool(pc.match_substring_regex(cells, r"\.\d*[1-9]\d*$").true_count)


def _has_identifiers(cells: pa.Array) -> bool:
    """Whether a cell is like `00123` or `+4930123456`, whose start a number would lose."""
    offsets, data = buffers(cells)
    starts = offsets[:-1][np.diff(offsets) > 1]
    first, second = data[starts], data[starts + 1]
    if not (((first == ord("0")) & (second != ord("."))) | (first == ord("+"))).any():
        return False
    return bool(pc.match_substring_regex(cells, r"^(0\d|\+\d{8,}$)").true_count)


def _fit_float64(cells: pa.Array, values: pa.Array) -> bool:
    """False for a long ID, or a time stamp with nanoseconds. A printed float does fit."""
    is_long = pc.greater(pc.binary_length(cells), 15)
    large = cells.filter(pc.and_(is_long, pc.greater(pc.abs(values), 1e6)))
    for cell in large.filter(
        pc.invert(pc.match_substring(large, "e", ignore_case=True))
    ).to_pylist():
        digits = cell.lstrip("+-").rstrip("0").rstrip(".") if "." in cell else cell.lstrip("+-")
        if f"{float(digits):.{len(digits.partition('.')[2])}f}" != digits:
            return False
    return True


def types_for_integers(values: np.ndarray) -> set[str]:
    least, most = int(values.min(initial=0)), int(values.max(initial=0))
    limits = {INT64: 2**63 - 1, FLOAT32: 2**24, FLOAT64: _EXACT_IN_FLOAT64}
    return {name for name, limit in limits.items() if max(-least - 1, most) <= limit}


def types_for_floats(values: np.ndarray) -> set[str]:
    values = values.astype(np.float64, copy=False)
    fits = _fit_float32(values[:_PROBED]) and _fit_float32(values)
    return {FLOAT32, FLOAT64} if fits else {FLOAT64}


def _fit_float32(values: np.ndarray) -> bool:
    """Whether each float32 gives the number back, if rounded to as many digits. 19.99 does."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32).astype(np.float64)
    differs = (narrow != values) & ~np.isnan(values)
    values, narrow = values[differs], narrow[differs]
    exponents = np.floor(np.log10(np.abs(values))).astype(np.int64)
    for digits in (7, 6, 8, 9):
        scale = _POWERS_OF_TEN[np.clip(digits - 1 - exponents, 0, len(_POWERS_OF_TEN) - 1)]
        differs = np.abs(np.rint(narrow * scale) / scale - values) > 4e-16 * np.abs(values)
        values, narrow, exponents = values[differs], narrow[differs], exponents[differs]
    return not len(values)
