"""The encoding of a table that a user saved."""

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decoded(content: bytes) -> charset_normalizer.CharsetMatch | None:
    return charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
