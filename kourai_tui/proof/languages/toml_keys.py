"""Copies settings from one version of a TOML manifest into another."""

from collections.abc import Sequence
from typing import Any


def with_keys_of(target: bytes, donor: bytes, keys: Sequence[str]) -> bytes:
    """`target` with the donor's values for these dotted keys. One that it lacks is taken out.

    Raises:
        ValueError: One of the files is no TOML.
    """
    import tomlkit

    settings = tomlkit.parse(target).unwrap()
    others = tomlkit.parse(donor).unwrap()
    differing = [key for key in keys if _value(settings, key) != _value(others, key)]
    for key in differing:
        *tables, name = key.split(".")
        table = settings
        for each in tables:
            table = table.setdefault(each, {})
        table.pop(name, None)
        if (wanted := _value(others, key)) is not None:
            table[name] = wanted
    return tomlkit.dumps(settings).encode() if differing else target


def _value(table: Any, key: str) -> Any:
    for name in key.split("."):
        table = table.get(name) if isinstance(table, dict) else None
    return table
