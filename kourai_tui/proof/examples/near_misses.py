"""Varies a recorded call's arguments a little, keeping their types."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence

from kourai_tui.proof.examples.calls import RecordedCall, ReplayCase
from kourai_tui.proof.examples.values import NUMBERS, TEXTS, Path, Plain, Value, ValueEdit

_MOST_PLACES = 24
_MOST_LITERALS = 12
_MOST_PARTS = 8
_LONGEST_VARIED_TEXT = 1000
_LARGEST_VARIED_NUMBER = 1e30
_LONGEST_TRIED = 300
_PART = re.compile(r"[^\W\d_]+|\d+|\s+|.", re.DOTALL)
_DAYS = (1, -1, 3, 31, -183, 366)


def near_misses(
    call: RecordedCall, literals: Sequence[Plain], others: Sequence[RecordedCall], most: int
) -> list[ReplayCase]:
    """Up to `most` near misses of the call, always the same ones, spread over its arguments.

    Args:
        literals: Those of the function's old and new text, the most telling first.
        others: The tests' calls of the same function, whose values are borrowed.
    """
    places = sorted(call.arguments.walk(), key=lambda place: len(place[0]))[1:]
    places = [(path, value) for path, value in places if _can_vary(value)]
    if len(places) > _MOST_PLACES:
        shallow = _MOST_PLACES // 2
        places[shallow:] = random.Random(0).sample(places[shallow:], shallow)
    borrowed: dict[Path, list[Plain]] = {}
    for other in others:
        for path, value in other.arguments.walk():
            if value.plain is not None and value.kind in NUMBERS + TEXTS:
                borrowed.setdefault(path, []).append(value.plain)
    streams = [_at(call, path, value, literals, borrowed.get(path, [])) for path, value in places]
    streams.append(_together(call, places))
    seen = {other.arguments for other in (call, *others)}
    found: list[ReplayCase] = []
    for case in in_turn(streams):
        if len(found) == most:
            break
        if case.arguments not in seen:
            seen.add(case.arguments)
            found.append(case)
    return found


def values_near(plain: Plain, literals: Sequence[Plain]) -> list[Plain]:
    """What to try in place of one number, text or truth value, given the code's literals."""
    value = Value(type(plain).__name__, plain)
    if not _can_vary(value):
        return []
    pairs = itertools.zip_longest(_from_code(value, literals), _around(value))
    return [each for pair in pairs for each in pair if each is not None]


def in_turn(streams: Iterable[Iterable[ReplayCase]]) -> Iterator[ReplayCase]:
    """The first of each stream, then the second of each, and so on."""
    for row in itertools.zip_longest(*streams):
        yield from (case for case in row if case)


def _can_vary(value: Value) -> bool:
    if value.kind in TEXTS:
        return len(str(value.plain)) <= _LONGEST_VARIED_TEXT
    if value.kind in ("list", "tuple", "set", "dict"):
        return bool(value.items)
    return value.kind in ("bool", "date", *NUMBERS)


def _at(
    call: RecordedCall, path: Path, value: Value, literals: Sequence[Plain], borrowed: list[Plain]
) -> Iterator[ReplayCase]:
    """The near misses that change the value at one place."""
    is_odd = _is_in_complex_object(call.arguments, path)
    if value.items:
        is_record = len({item.kind for item in value.items}) > 1 and value.kind == "list"
        is_odd = is_odd or is_record or value.kind == "tuple"
        return (ReplayCase(call, edits, is_odd) for edits in _reshaped(path, value))
    streams = []
    for plains in (_around(value), _from_code(value, literals), _of_its_type(value, borrowed)):
        streams.append(
            [
                ReplayCase(call, (ValueEdit(path, plain),), is_odd or _is_exotic(plain, value))
                for plain in plains
            ]
        )
    return in_turn(streams)


def _together(call: RecordedCall, places: list[tuple[Path, Value]]) -> Iterator[ReplayCase]:
    """The near misses that change several values in one way, which keeps equal ones equal."""
    for kinds, ways in ((NUMBERS, 4), (TEXTS, 4), (("date",), len(_DAYS))):
        alike = [(path, value) for path, value in places if value.kind in kinds]
        if len(alike) < 2:
            continue
        is_odd = any(_is_in_complex_object(call.arguments, path) for path, _ in alike)
        for way in range(ways):
            edits = [
                ValueEdit(path, plain) for path, one in alike for plain in _around(one)[way:][:1]
            ]
            yield ReplayCase(call, tuple(edits), is_odd)


def _is_in_complex_object(arguments: Value, path: Path) -> bool:
    for index in path:
        if not arguments.is_simple:
            return True
        arguments = arguments.items[index]
    return False


def _is_exotic(plain: Plain, original: Value) -> bool:
    """Whether a text has gained a kind of character on which equal-looking code often differs."""
    added = set(str(plain)) - set(str(original.plain))
    return any(not character.isascii() or not character.isprintable() for character in added)


def _reshaped(path: Path, value: Value) -> Iterator[tuple[ValueEdit, ...]]:
    """Edits that drop, repeat, add and reorder a container's items."""
    indexes = tuple(range(len(value.items)))
    if value.kind != "dict":
        longer = ValueEdit(path, picks=(*indexes, indexes[-1]))
        if value.kind != "set":
            yield (longer,)
            for plain in _around(value.items[-1])[:4]:
                yield longer, ValueEdit((*path, len(indexes)), plain)
            yield (ValueEdit(path, picks=indexes[::-1]),)
            yield (ValueEdit(path, picks=indexes + indexes),)
    yield (ValueEdit(path, picks=()),)
    for dropped in indexes[:_MOST_PARTS]:
        yield (ValueEdit(path, picks=indexes[:dropped] + indexes[dropped + 1 :]),)
    yield (ValueEdit(path, picks=indexes[:1]),)


def _around(value: Value) -> list[Plain]:
    """Values of the same type that are close to this one, or at the edges of the type."""
    plain = value.plain
    if value.kind == "date":
        return list(_DAYS)
    if isinstance(plain, bool):
        return [not plain]
    if isinstance(plain, str):
        return list(_texts_around(plain)) if value.kind in TEXTS else []
    if plain is None or not abs(plain) < _LARGEST_VARIED_NUMBER:
        return []
    near = [plain + 1, plain * 2, plain - 1, -plain, 0, plain * 10, plain + 2, 1, plain + 100]
    if value.kind == "int":
        return [*near, plain // 2, plain * 3, plain + 7]
    near += [plain / 2, plain + 0.5, plain + 0.01, plain - 0.001, plain + 0.004, plain / 10]
    return [round(float(number), 9) for number in near]


def _texts_around(text: str) -> Iterator[str]:
    parts = _PART.findall(text)
    yield from (text + text[-1:], text[:1] + text, text.upper(), f" {text} ")
    yield from (text.lower(), text[1:], text[:-1], "", text.title(), text + "x", "x" + text)
    # A rare syntax survives in the near misses that change only some other part of the text.
    indexes = range(len(parts))
    words = [index for index in indexes if parts[index].isalnum()]
    for index in _spread(words):
        yield "".join([*parts[:index], _another(parts[index]), *parts[index + 1 :]])
    yield from (text + " ", " " + text, text + text, f"{text} {text}", text + "1", text + "\n")
    separators = {parts[index]: index for index in indexes if not parts[index].isalnum()}
    for index in dict.fromkeys([*[*separators.values()][:_MOST_PARTS], *_spread(words)]):
        yield "".join(parts[:index] + parts[index + 1 :])
        yield "".join(parts[: index + 1] + parts[index:])
    yield from (_another(text[:1]) + text[1:], text[:-1] + _another(text[-1:]), text + "é")
    yield "é" + text[1:]


def _spread(indexes: Sequence[int]) -> Sequence[int]:
    return indexes[:: len(indexes) // _MOST_PARTS + 1]


def _another(word: str) -> str:
    """The word with its last digit, or its first letter, changed."""
    if word[-1:].isdecimal():
        return word[:-1] + ("2" if word[-1] == "1" else "1")
    letter = "c" if word[:1].lower() == "b" else "b"
    return (letter.upper() if word[:1].isupper() else letter) + word[1:]


def _from_code(value: Value, literals: Sequence[Plain]) -> list[Plain]:
    """The code's own literals and their neighbours, in place of the value or joined to it."""
    found: list[Plain] = []
    text = str(value.plain)
    for literal in _of_its_type(value, literals)[:_MOST_LITERALS]:
        if isinstance(literal, str):
            found += [literal, text + literal, literal + text]
        else:
            found += [literal, literal + 1, literal - 1]
    if value.kind in TEXTS and text:
        lengths = [size for size in literals if type(size) is int and 1 < size <= _LONGEST_TRIED]
        for size in lengths[:2]:
            found += [(text * size)[:size], (text * (size + 1))[: size + 1]]
    return found


def _of_its_type(value: Value, plains: Sequence[Plain]) -> list[Plain]:
    if value.kind in TEXTS:
        return [plain for plain in plains if isinstance(plain, str)]
    numbers = [plain for plain in plains if not isinstance(plain, str)]
    numbers = [number for number in numbers if abs(number) < _LARGEST_VARIED_NUMBER]
    if value.kind == "int":
        return [int(number) for number in numbers]
    return [float(number) for number in numbers] if value.kind == "float" else []
