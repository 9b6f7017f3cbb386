"""Arguments and results in a form that is the same for every language."""

import datetime
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

Plain = bool | int | float | str
Path = tuple[int, ...]
NUMBERS = ("int", "float")
TEXTS = ("str", "bytes")
# Arithmetic in another order may change the last digits of a float.
_FLOAT_TOLERANCE = 1e-9
_SHORT_FLOAT_TOLERANCE = 1e-4
_SHORT_FLOATS = ("float32", "f32")
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


@dataclass(frozen=True)
class ValueEdit:
    """One change to a value: at `path`, put `plain`, or keep the items that `picks` lists."""

    path: Path
    plain: Plain | None = None
    picks: tuple[int, ...] = ()

    def as_json(self) -> dict[str, Any]:
        """The edit as the replaying programs read it."""
        if self.plain is None:
            return {"path": self.path, "picks": self.picks}
        return {"path": self.path, "plain": self.plain}


@dataclass(frozen=True)
class Value:
    """A description of a value in the project's process.

    Attributes:
        kind: `bool`, `int`, `float`, `str` or `bytes`, held in `plain`; `date`, with days to add to
            it in `plain`; `other`, with its text in `plain`; `none` or `code`; `list`, `tuple`,
            `set`, `dict`, `object` or `call`, which have `items`; `variant`, with its name in
            `plain` and its `items`; or `cut`, for what did not fit.
        name: How its type, or a value that has no parts, is shown.
        keys: A dict's keys as text, an object's public attributes, or a call's parameters.
        is_simple: Whether one item can be changed without putting it at odds with the others.
        held_type: In Go, the type of the value, where an interface holds it.
        private: In Go and Rust, an object's private fields. They are neither varied nor compared.
    """

    kind: str
    plain: Plain | None = None
    name: str = ""
    keys: tuple[str, ...] = ()
    items: tuple["Value", ...] = ()
    is_simple: bool = True
    held_type: str = ""
    private: "Value | None" = None

    @staticmethod
    def from_json(row: Mapping[str, Any]) -> "Value":
        """Read what a recorder or a replaying program wrote."""
        return Value(
            row["kind"],
            row.get("plain"),
            row.get("name", ""),
            tuple(row.get("keys", ())),
            tuple(map(Value.from_json, row.get("items", ()))),
            row.get("is_simple", True),
            row.get("held_type", ""),
            Value.from_json(row["private"]) if "private" in row else None,
        )

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Value"]]:
        """This value and all within it, each with its path."""
        yield path, self
        for index, item in enumerate(self.items):
            yield from item.walk((*path, index))

    def leaves(self) -> list[Plain]:
        """The numbers and texts within it. A date counts as its year."""
        values = [value for _, value in self.walk()]
        found = [value.plain for value in values if value.kind in NUMBERS + TEXTS]
        found += [_year_of(value) for value in values if value.kind == "date"]
        return [plain for plain in found if plain is not None]

    def holds(self, kind: str) -> bool:
        """Whether it is or contains a value of that kind."""
        return any(value.kind == kind for _, value in self.walk())

    def edited(self, edit: ValueEdit) -> "Value":
        """The value with the edit made."""
        if edit.path:
            items = list(self.items)
            items[edit.path[0]] = items[edit.path[0]].edited(replace(edit, path=edit.path[1:]))
            return replace(self, items=tuple(items))
        if edit.plain is not None:
            return replace(self, plain=edit.plain)
        keys = tuple(self.keys[index] for index in edit.picks if self.keys)
        return replace(self, keys=keys, items=tuple(self.items[index] for index in edit.picks))

    def is_like(self, other: "Value") -> bool:
        """Whether a caller would take the two for the same.

        An object's class, and the attributes that only one of the two has, do not count.
        """
        if "cut" in (self.kind, other.kind):
            return True
        if isinstance(self.plain, int | float) and isinstance(other.plain, int | float):
            if "date" in (self.kind, other.kind):
                return self.name == other.name
            tolerance = _SHORT_FLOAT_TOLERANCE if self.name in _SHORT_FLOATS else _FLOAT_TOLERANCE
            return _are_close(self.plain, other.plain, tolerance)
        if self.kind != other.kind or self.plain != other.plain:
            return False
        if self.kind == "none":
            return self.name == other.name
        if self.kind in ("dict", "object"):
            theirs = dict(zip(other.keys, other.items, strict=True))
            if self.kind == "dict" and set(self.keys) != set(theirs):
                return False
            pairs = zip(self.keys, self.items, strict=True)
            return all(item.is_like(theirs.get(key, item)) for key, item in pairs)
        is_as_long = len(self.items) == len(other.items)
        return is_as_long and all(map(Value.is_like, self.items, other.items))

    def __str__(self) -> str:
        if self.kind == "object":
            fields = [f"{key}={item}" for key, item in zip(self.keys, self.items, strict=True)]
            return f"{self.name}({', '.join(fields)})"
        if self.kind == "variant":
            items = f"({', '.join(map(str, self.items))})" if self.items else ""
            return f"{self.plain}{items}"
        if self.kind in _BRACKETS:
            parts = list(map(str, self.items))
            if self.keys:
                parts = [f"{key}: {part}" for key, part in zip(self.keys, parts, strict=True)]
            opening, closing = tuple(_BRACKETS[self.kind])
            return opening + ", ".join(parts) + closing
        if self.kind == "date" and self.plain:
            return f"{self.name} {self.plain:+} days"
        if self.kind == "bytes":
            return f"b{self.plain!a}"
        if self.kind == "other":
            return str(self.plain)
        if self.kind == "bool" and self.name:  # in the language's own spelling
            return str(self.plain).lower()
        if self.kind in ("bool", "str", *NUMBERS):
            return repr(self.plain)
        return self.name or "…"


def _year_of(value: Value) -> int | None:
    try:
        day = datetime.date.fromisoformat(value.name[:10])
        return (day + datetime.timedelta(float(value.plain or 0))).year
    except (ValueError, OverflowError):
        return None


def _are_close(one: float, other: float, tolerance: float) -> bool:
    if isinstance(one, int) and isinstance(other, int):
        return one == other
    try:
        if math.isnan(one) and math.isnan(other):
            return True
        return math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance**1.5)
    except OverflowError:
        return False
