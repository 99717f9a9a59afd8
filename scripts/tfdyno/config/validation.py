"""Checks one layer of settings with pydantic, by types that are made from the declarations."""

import operator
import os
import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache, partial, reduce
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, cast, get_args, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses typing's

from tfdyno.config import messages
from tfdyno.config.reading import Layer
from tfdyno.config.sections import SECTIONS, General
from tfdyno.util.errors import BadRequest
from tfdyno.util.files import JsonObject
from tfdyno.util.redaction import without_secrets
from tfdyno.util.settings import Choice, Items, Pattern, Range, Reading, declared_in
from tfdyno.util.units import parse_size, refuse_split_thousands, refuse_two_readings

_MOST_CHARACTERS = 4096
_NULLS = ("", "~", "null")


class _Rule(NamedTuple):
    type: Any  # for pydantic
    expected: str  # for the user, after "must be"


def validate(layer: Layer) -> JsonObject:
    """The settings that the layer gives, typed, and no others."""
    try:
        return _adapter().validate_python(layer.values, context=layer)
    except BadRequest as error:
        raise BadRequest(f"{layer.origin}: {error}") from None


def json_schema() -> JsonObject:
    return _adapter().json_schema()


@cache
def _adapter() -> TypeAdapter[JsonObject]:
    sections = {name: _checked(section, name).type for name, section in SECTIONS.items()}
    return TypeAdapter(_refusing(_section(General, "", sections), "the config"))


def _checked(hint: Any, key: str, expected: str = "") -> _Rule:
    """The rule for a declared type, which may be a union."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    rules = [_rule(option, key) for option in options if option is not NoneType]
    either = reduce(operator.or_, (rule.type for rule in rules))
    expected = expected or ", or ".join(rule.expected for rule in rules)
    rule = _Rule(either | None if NoneType in options else either, expected)
    return _Rule(_refusing(rule, key), expected)


def _refusing(rule: _Rule, key: str) -> Any:
    """The rule's type, which takes the words for null too, and says what a wrong value must be."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, str) and (len(value) > _MOST_CHARACTERS or "\0" in value):
            raise BadRequest(
                f"{key} must be text of up to {_MOST_CHARACTERS:,} characters, none NUL."
            )
        given = None if isinstance(value, str) and value.strip().lower() in _NULLS else value
        try:
            return handler(given)
        except ValidationError as error:
            # Most upper limits are too far off to be worth naming, until one is passed.
            limits = [e["ctx"]["le"] for e in error.errors() if e["type"] == "less_than_equal"]
            expected = rule.expected + (f", up to {int(limits[0]):,}" if limits else "")
            raise BadRequest(messages.wrong_value(key, given, expected)) from None

    return Annotated[rule.type, WrapValidator(check)]


def _rule(hint: Any, key: str) -> _Rule:
    base, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    if get_origin(base) is list:
        return _list(get_args(base)[0], marks[0] if marks else Items(), key)
    if is_dataclass(base):
        return _section(cast(type, base), key)
    if base is bool:
        return _Rule(bool, "true or false")

    match [Choice(get_args(base))] if get_origin(base) is Literal else marks:
        case [Choice(words)]:
            lowered = BeforeValidator(lambda value: _text(value).strip().lower())
            return _Rule(Annotated[Literal[words], lowered], " or ".join(words))
        case [Range() as limits]:
            return _number(base, limits, key)
        case [Reading.SIZE]:
            parsed = BeforeValidator(lambda value: parse_size(_text(value)), int | str)
            return _Rule(Annotated[int, parsed], "a size such as 200MB")
    if base is not str:
        return _Rule(base, "a number")

    pattern = next((mark for mark in marks if isinstance(mark, Pattern)), None)
    matching = Field(pattern=pattern.regex if pattern else None)
    text: Any = Annotated[str, matching, BeforeValidator(_text)]
    if Reading.PATH in marks:
        text = Annotated[text, AfterValidator(partial(_path, key))]
    return _Rule(text, pattern.description if pattern else "text")


def _section(declaration: type, key: str, subsections: Mapping[str, Any] | None = None) -> _Rule:
    prefix = f"{key}." if key else ""
    types = {
        entry.name: Annotated[
            _checked(entry.hint | None if entry.presets else entry.hint, prefix + entry.name).type,
            Field(description=entry.help, json_schema_extra={"default": entry.default}),
        ]
        for entry in declared_in(declaration)
    } | dict(subsections or {})

    def check_keys(value: object) -> object:
        given = value if isinstance(value, dict) else {}
        # In `{records: 10,000}`, YAML sees a second key.
        for (name, number), (following, rest) in pairwise(given.items()):
            if rest in ("", None):
                refuse_two_readings(f"{number},{following}", f"{prefix}{name}")
        if unknown := [name for name in given if name not in types]:
            raise BadRequest(messages.unknown_key(key, str(unknown[0]), list(types)))
        return {} if value is None else value

    model = cast(Any, TypedDict)(declaration.__name__, types, total=False)
    closed = with_config(ConfigDict(extra="forbid"))(model)
    return _Rule(Annotated[closed, BeforeValidator(check_keys)], "a set of `key: value` lines")


def _list(item_hint: Any, limits: Items, key: str) -> _Rule:
    item = _checked(item_hint, key, limits.description)
    several = cast(Any, list)[item.type]

    def as_list(value: object) -> list[object]:
        items = value if isinstance(value, list) else [] if value is None else [value]
        if len(items) > limits.most:
            raise BadRequest(f"{key} has {len(items):,} items, but may have up to {limits.most:,}.")
        refuse_split_thousands(list(map(str, items)), key)
        return items

    def distinct(items: list[object]) -> list[object]:
        return [x for at, x in enumerate(items) if limits.may_repeat or x not in items[:at]]

    one_or_several = BeforeValidator(as_list, several | item.type)
    return _Rule(
        Annotated[
            several, Field(min_length=limits.least), one_or_several, AfterValidator(distinct)
        ],
        limits.description
        or f"a list of {'at least one item' if limits.least else 'items'}, each {item.expected}",
    )


def _number(base: type, limits: Range, key: str) -> _Rule:
    # Where thousands make no sense, as for a share or a case's seconds, a dot is a point.
    is_fraction = base is float and limits.most < 10_000

    def parse(value: object) -> float:
        if isinstance(value, str) and not (is_fraction and "." in value):
            refuse_two_readings(value.strip(), key)
        return float(_text(value))

    unit = f" of {limits.unit}" if limits.unit else ""
    if base is int:
        bounds, expected = Field(ge=limits.least, le=limits.most), f"a whole number{unit} from"
    else:
        bounds, expected = Field(gt=limits.least, le=limits.most), f"a number{unit} above"
    return _Rule(Annotated[base, bounds, BeforeValidator(parse)], f"{expected} {limits.least}")


def _text(value: object) -> str:
    """Snakemake's --config may have read it as a number."""
    if value is None or isinstance(value, dict | list):
        raise ValueError("not one value")
    return str(value)


def _path(key: str, text: str, info: ValidationInfo) -> str:
    if re.match(r"[a-z][a-z0-9+]+://", text.strip(), re.IGNORECASE):
        raise BadRequest(
            f"{key} is the URL {without_secrets(text)}, but must be on this machine. Download it "
            "first. For TFRecords, `tfdyno split` does that."
        )
    assert isinstance(info.context, Layer)
    return os.path.normpath(info.context.folder / os.path.expanduser(text))  # noqa: PTH111
