"""Checks parsed TOML against the settings' types.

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

_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), cutoff=0.6)
    close.sort(key=lambda other: sorted(other) != sorted(word))  # swapped letters come first
    return f" Did you mean `{close[0]}`?" if close else ""


def build(hint: Any, value: Any, key: str = "") -> Any:
    """`value` as the type `hint`, or a `ConfigError` that names `key`."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if origin in (types.UnionType, typing.Union):
        return build(args[0], value, key)
    if origin is Literal:
        if value not in args:
            choices = ", ".join(filter(None, args))
            hint = suggestion(str(value).lower(), args)
            raise ConfigError(f"`{key}` must be one of {choices}, not {value!r}.{hint}")
        return value
    if origin is tuple:
        _expect(isinstance(value, list), key, "a list in [brackets]", value)
        return tuple(build(args[0], item, key) for item in value)
    if origin is Mapping:
        _expect(isinstance(value, dict), key, "a [table]", value)
        return {name: build(args[1], item, f"{key}.{name}") for name, item in value.items()}
    if dataclasses.is_dataclass(hint):
        _expect(isinstance(value, dict), key, "a [table]", value)
        return _section(hint, value, f"{key}." if key else "")
    _expect(type(value) is hint or (hint, type(value)) == (float, int), key, _NAMES[hint], value)
    if hint in (int, float):
        _expect(value >= 0 and math.isfinite(value), key, "zero or more", value)
    return hint(value)


def key_names(section: Any, prefix: str = "") -> list[str]:
    """Every key of a settings class, dotted."""
    names = []
    for field in dataclasses.fields(section):
        names.append(prefix + field.name)
        if dataclasses.is_dataclass(field.type):
            names += key_names(field.type, f"{prefix}{field.name}.")
    return names


def _section(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints = {field.name: field.type for field in dataclasses.fields(kind)}
    for name in table:
        if name not in hints:
            hint = suggestion(name, hints) or suggestion(name, key_names(kind))
            hint = hint or " A top-level key must stand above the first [table]." * bool(prefix)
            raise ConfigError(f"unknown key `{prefix}{name}`.{hint}")
    return kind(**{name: build(hints[name], item, prefix + name) for name, item in table.items()})


def _expect(holds: bool, key: str, wanted: str, value: Any) -> None:
    if not holds:
        raise ConfigError(f"`{key}` must be {wanted}, not {value!r}.")
