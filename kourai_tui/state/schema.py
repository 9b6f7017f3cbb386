"""Checks parsed TOML against the settings' types, and builds the settings from it.

Pydantic would do this, but importing it would add a fifth to the time until the prompt opens.
"""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from kourai_tui.core.errors import ConfigError

_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
}


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean `x`?" for the known word closest to a misspelt one, or else ""."""
    close = difflib.get_close_matches(word, list(known), cutoff=0.6)
    close.sort(key=lambda other: sorted(other) != sorted(word))  # swapped letters come first
    return f" Did you mean `{close[0]}`?" if close else ""


def build(annotation: Any, value: Any, key: str = "") -> Any:
    """Convert a TOML value to the annotated type, or raise a `ConfigError` that names `key`."""
    if annotation is Any:
        return value
    origin = typing.get_origin(annotation)
    args = typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return build(args[0], value, key)  # the only union is `X | None`, and TOML has no None
    if origin is Literal:
        return _build_choice(args, value, key)
    if origin is tuple:
        if not isinstance(value, list):
            raise _wrong_value(key, "a list in [brackets]", value)
        return tuple(build(args[0], item, key) for item in value)
    if origin is Mapping:
        if not isinstance(value, dict):
            raise _wrong_value(key, "a [table]", value)
        return {name: build(args[1], item, f"{key}.{name}") for name, item in value.items()}
    if dataclasses.is_dataclass(annotation):
        return _build_section(annotation, value, key)
    return _build_scalar(annotation, value, key)


def key_names(section: Any, prefix: str = "") -> list[str]:
    """List every key of a settings class, with nested ones written like `ui.theme`."""
    names = []
    for field in dataclasses.fields(section):
        names.append(prefix + field.name)
        if dataclasses.is_dataclass(field.type):
            names += key_names(field.type, f"{prefix}{field.name}.")
    return names


def _build_choice(choices: tuple[str, ...], value: Any, key: str) -> Any:
    if value in choices:
        return value
    listed = ", ".join(choice for choice in choices if choice)
    hint = suggestion(str(value).lower(), choices)
    raise ConfigError(f"`{key}` must be one of {listed}, not {value!r}.{hint}")


def _build_section(section: Any, table: Any, key: str) -> Any:
    """Build a settings class from a table. `key` is empty for the top level."""
    if not isinstance(table, dict):
        raise _wrong_value(key, "a [table]", table)
    prefix = f"{key}." if key else ""
    annotations = {field.name: field.type for field in dataclasses.fields(section)}
    for name in table:
        if name not in annotations:
            hint = suggestion(name, annotations) or suggestion(name, key_names(section))
            if prefix and not hint:
                hint = " A top-level key must stand above the first [table]."
            raise ConfigError(f"unknown key `{prefix}{name}`.{hint}")
    values = {name: build(annotations[name], item, prefix + name) for name, item in table.items()}
    return section(**values)


def _build_scalar(kind: Any, value: Any, key: str) -> Any:
    # Not `isinstance`, under which `true` would pass for a whole number.
    fits = type(value) is kind or (kind is float and type(value) is int)
    if not fits:
        raise _wrong_value(key, _TYPE_NAMES[kind], value)
    if kind in (int, float) and (value < 0 or not math.isfinite(value)):
        raise _wrong_value(key, "zero or more", value)
    return kind(value)


def _wrong_value(key: str, wanted: str, value: Any) -> ConfigError:
    return ConfigError(f"`{key}` must be {wanted}, not {value!r}.")
