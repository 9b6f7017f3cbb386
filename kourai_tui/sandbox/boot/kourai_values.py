"""Describes Python values as JSON, and edits them, for the Examples experiment.

`proof/examples/values.py` reads the descriptions and explains their form.
"""

from __future__ import annotations

import copy
import datetime
import decimal
import enum
import itertools
import re
import types
from collections import abc, deque
from typing import Any

_MOST_NODES = 400
_MOST_DRAINED = 50
_DEEPEST = 8
_LONGEST_TEXT = 2000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_SCALARS = {bool: "bool", int: "int", float: "float", str: "str"}
_DRAINED = (abc.Iterator, range, abc.KeysView, abc.ValuesView, abc.ItemsView)
_NAMED = (type, types.FunctionType, types.MethodType, types.ModuleType, types.BuiltinFunctionType)


class Describer:
    """Describes values, up to a total size.

    With `is_result` it may run the values' own code: it drains iterators, and asks for lengths.

    Attributes:
        equals_anything: Whether it met a result that is equal to a fresh object.
    """

    def __init__(self, is_result: bool) -> None:
        self.equals_anything = False
        self._is_result = is_result
        self._room = _MOST_NODES

    def describe(self, value: Any, depth: int = 0) -> dict[str, Any]:
        """The description of one value."""
        self._room -= 1
        if self._room < 0 or depth > _DEEPEST:
            return {"kind": "cut"}
        if self._is_result and _equals_anything(value):
            self.equals_anything = True
        scalar = _scalar(value)
        if scalar:
            return scalar
        if self._is_result and isinstance(value, _DRAINED):
            value = list(itertools.islice(value, _MOST_DRAINED))
        kind, keys, items = _parts(value)
        if kind == "object" and self._is_result:
            keys, items = _visible(value, keys, items)
        if kind == "object" and not _state(value) and not items:
            return {"kind": "other", "plain": _text(value)}
        return {
            "kind": kind,
            "name": type(value).__name__,
            "keys": [_text(key) if kind == "dict" else key for key in keys[:_MOST_NODES]],
            "items": [self.describe(item, depth + 1) for item in items[:_MOST_NODES]],
            "is_simple": kind != "object" or _is_simple(value),
        }


def edited(value: Any, path: list[int], edit: dict[str, Any]) -> Any:
    """The value with one edit made at the end of the path. It may be changed in place."""
    if not path and "plain" in edit:
        return _like(value, edit["plain"])
    kind, keys, items = _parts(value)
    if path:
        items[path[0]] = edited(items[path[0]], path[1:], edit)
    else:
        keys = [keys[index] for index in edit["picks"] if keys]
        items = [copy.deepcopy(items[index]) for index in edit["picks"]]
    if kind == "object":
        object.__setattr__(value, keys[path[0]], items[path[0]])
        return value
    if kind == "dict":
        value.clear()
        value.update(dict(zip(keys, items)))
        return value
    return value._make(items) if hasattr(value, "_make") else type(value)(items)


def _like(value: Any, plain: Any) -> Any:
    """Turn plain JSON into the type of `value`. For a date it is a number of days to add."""
    if isinstance(value, (bytes, bytearray)):
        return type(value)(plain.encode("latin-1"))
    if isinstance(value, datetime.date):
        return value + datetime.timedelta(days=plain)
    if isinstance(value, decimal.Decimal):
        return decimal.Decimal(str(plain))
    return type(value)(plain)


def _scalar(value: Any) -> dict[str, Any] | None:
    if value is None:
        return {"kind": "none", "name": "None"}
    if isinstance(value, enum.Enum):
        return {"kind": "other", "plain": f"{type(value).__name__}.{value.name}"}
    if isinstance(value, (bytes, bytearray)):
        return {"kind": "bytes", "plain": value[:_LONGEST_TEXT].decode("latin-1")}
    if isinstance(value, datetime.date):
        return {"kind": "date", "name": str(value), "plain": 0}
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return {"kind": "float", "plain": float(value)}
    if isinstance(value, _NAMED):
        return {"kind": "code", "name": getattr(value, "__name__", "function")}
    if hasattr(type(value), "__array__") and not isinstance(value, (float, str)):
        # An array or a table keeps its numbers out of sight, but prints them.
        return {"kind": "other", "plain": " ".join(_text(value).split())}
    if isinstance(value, str):
        return {"kind": "str", "plain": str.__getitem__(value, slice(_LONGEST_TEXT))}
    if isinstance(value, int) and value.bit_length() > _LONGEST_TEXT:
        return {"kind": "other", "plain": hex(value)[-_LONGEST_TEXT:]}
    for plain_type, kind in _SCALARS.items():
        if isinstance(value, plain_type):
            return {"kind": kind, "plain": plain_type(value)}
    return None


def _parts(value: Any) -> tuple[str, list[Any], list[Any]]:
    """The value's kind, its keys if it has any, and its items. Of an object, the public ones."""
    if isinstance(value, dict):
        return "dict", list(value), list(value.values())
    if isinstance(value, (set, frozenset)):
        return "set", [], sorted(value, key=_text)
    if isinstance(value, (list, deque)):
        return "list", [], list(value)
    if isinstance(value, tuple):
        return "tuple", [], list(value)
    public = {name: item for name, item in _state(value).items() if not name.startswith("_")}
    return "object", list(public), list(public.values())


def _state(value: Any) -> dict[str, Any]:
    """All of an object's attributes, those in slots too."""
    state = dict(getattr(value, "__dict__", {}))
    for owner in type(value).__mro__:
        slots = vars(owner).get("__slots__", ())
        for name in [slots] if isinstance(slots, str) else slots:
            if not name.startswith("__") and hasattr(value, name):
                state[name] = getattr(value, name)
    return state


def _visible(value: Any, keys: list[Any], items: list[Any]) -> tuple[list[Any], list[Any]]:
    """The public attributes, with what else a caller can see of the private ones."""
    seen = dict(zip(keys, items))
    try:
        if isinstance(value, abc.Sized):
            seen["len()"] = len(value)
        has_text = any("__str__" in vars(owner) for owner in type(value).__mro__[:-1])
        if has_text and _state(value) and not keys:
            seen["str()"] = _ADDRESS.sub("", str(value))
    except Exception:  # the object may be half built
        pass
    return list(seen), list(seen.values())


def _is_simple(value: Any) -> bool:
    """Whether one attribute can be changed without putting it at odds with the others."""
    state = _state(value)
    code = getattr(type(value).__init__, "__code__", None)
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
    return len(state) == 1 or set(state) <= set(parameters)


def _equals_anything(value: Any) -> bool:
    try:
        return type(value).__module__ != "unittest.mock" and (value == object()) is True
    except Exception:
        return False


def _text(value: Any) -> str:
    try:
        return _ADDRESS.sub("", repr(value))[:_LONGEST_TEXT]
    except Exception:
        return type(value).__name__
