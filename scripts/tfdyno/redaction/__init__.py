"""Removes secrets from outside text, such as an error or a line of the user's code.

People mail reports and commit their history. A secret is known by its place in an address, by the
name beside it, by its shape, or by being the value of a variable with such a name.
"""

from tfdyno.redaction import addresses, names, shapes
from tfdyno.redaction.addresses import without_secrets

__all__ = ["redacted", "without_secrets"]


def redacted(text: str) -> str:
    if not text:
        return text
    return shapes.hide(names.hide(addresses.hide(names.hide_variables(text))))
