"""Varies a strike a little, one value at a time."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kourai_tui.core.syntax import parsed
from kourai_tui.proof.examples.near_misses import values_near
from kourai_tui.proof.examples.values import Plain
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.names import PythonFile

GAP = "..."
_NUMBERS_TRIED_IN_A_TEXT = 3
_LIMITS_TRIED = 3
_KEYS_TRIED = 4
_WORDS_SWAPPED = 4
_HIGHEST_POWER = 64


@dataclass(frozen=True)
class Variation:
    """A strike with one value changed. `gapped` has `...` in that value's place."""

    text: str
    gapped: str


def literals_near(monster: Monster, module: PythonFile) -> list[Plain]:
    """The numbers and texts in the monster's function, those nearest to its line first."""
    constants = [
        (abs(node.lineno - monster.line), node.value)
        for node in ast.walk(module.tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float | str)
        if monster.first_line <= node.lineno <= monster.last_line and node.lineno == node.end_lineno
    ]
    constants.sort(key=lambda pair: pair[0])
    return list(dict.fromkeys(value for _, value in constants))


def one_of_each_shape(calls: Sequence[str]) -> list[str]:
    """The calls, with those last that differ from an earlier one only in numbers and texts."""
    firsts: dict[str, str] = {}
    for call in calls:
        nodes = ast.walk(parsed(call))
        shape = [type(getattr(node, "value", node)).__name__ + _label(node) for node in nodes]
        firsts.setdefault(" ".join(shape), call)
    return list(dict.fromkeys([*firsts.values(), *calls]))


def _label(node: ast.AST) -> str:
    return "".join(getattr(node, field, None) or "" for field in ("id", "attr", "arg"))


def variations(calls: Sequence[str], literals: Sequence[Plain], most: int) -> list[Variation]:
    """The calls themselves and their near misses, spread evenly over the calls' values."""
    streams = [stream for call in calls for stream in _streams(call, literals)]
    unchanged = [iter([Variation(call, call)]) for call in calls]
    return spread([*unchanged, *streams], most)


def spread(streams: Sequence[Iterator[Variation]], most: int) -> list[Variation]:
    """So many different ones: the first of each stream, then the second of each, and so on."""
    found: dict[str, Variation] = {}
    for each in itertools.chain.from_iterable(itertools.zip_longest(*streams)):
        if len(found) == most:
            break
        if each:
            found.setdefault(each.text, each)
    return list(found.values())


def _streams(call: str, literals: Sequence[Plain]) -> Iterator[Iterator[Variation]]:
    """For each value in a call of one line, the variations that change it."""
    nodes = list(ast.walk(parsed(call)))
    if "\n" in call or any(isinstance(node, ast.JoinedStr) for node in nodes):
        return
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    own = [each for each in constants if isinstance(each, int | float | str)]
    keys = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    for node in nodes:
        match node:
            case ast.Constant(int() | float() | str() as plain) if node not in keys:
                yield _replaced(call, node, map(repr, _plains_for(plain, literals, own)))
            case ast.Constant(bytes() as data):
                texts = _plains_for(data.decode("latin-1"), literals, own)
                others = [str(each).encode("latin-1", "replace") for each in texts]
                yield _replaced(call, node, map(repr, [data.decode("latin-1"), *others]))
            case ast.List([_, *_], ast.Load()):
                items = [ast.unparse(item) for item in node.elts]
                shapes = [items[:1], [], items[1:], items[::-1], items + items[-1:]]
                yield _replaced(call, node, (f"[{', '.join(shape)}]" for shape in shapes))
            case ast.Dict():
                yield _replaced(call, node, _other_dicts(node, literals))


def _other_dicts(node: ast.Dict, literals: Sequence[Plain]) -> Iterator[str]:
    """With a word of the code's as one more key, as options are given, and with one key fewer."""
    known = {each.value for each in node.keys if isinstance(each, ast.Constant)}
    words = [each for each in literals if str(each).isidentifier() and each not in known]
    for word, flag in itertools.product(words[:_KEYS_TRIED], (True, False)):
        keys = [*node.keys, ast.Constant(word)]
        yield ast.unparse(ast.Dict(keys, [*node.values, ast.Constant(flag)]))
    for at in range(len(node.keys)):
        values = node.values[:at] + node.values[at + 1 :]
        yield ast.unparse(ast.Dict(node.keys[:at] + node.keys[at + 1 :], values))


def _plains_for(plain: Plain, literals: Sequence[Plain], own: Sequence[Plain]) -> list[Plain]:
    """Its near misses, and the call's `own` other values.

    The code's limits are also tried within a text, as in `"12:30"`, and as powers of 10 and 2.
    One of the code's words within a text is swapped for another, or made its start or its end.
    """
    within = [each for each in own if type(each) is type(plain) and each != plain]
    limits = [each for each in literals if type(each) is int][:_LIMITS_TRIED]
    if type(plain) in (int, float):
        for limit in (each for each in limits if 1 < each <= _HIGHEST_POWER):
            within += [float(f"1e{limit}"), float(f"1e-{limit}"), 10**limit, 2**limit]
    if isinstance(plain, str):
        words = [each for each in literals if isinstance(each, str) and each][:_WORDS_SWAPPED]
        swaps = itertools.permutations(words, 2)
        within += [plain.replace(old, new) for old, new in swaps if old in plain]
        for word in (each for each in words if each in plain):
            before, _, after = plain.partition(word)
            within += [word + after, before + word]
        for limit, step in itertools.product(limits, (1, 0)):
            for digits in itertools.islice(re.finditer(r"\d+", plain), _NUMBERS_TRIED_IN_A_TEXT):
                number = str(limit + step).zfill(len(digits[0]))
                within.append(plain[: digits.start()] + number + plain[digits.end() :])
    pairs = itertools.zip_longest(within, values_near(plain, literals))
    return [each for pair in pairs for each in pair if each is not None]


def _replaced(call: str, node: ast.expr, texts: Iterable[str]) -> Iterator[Variation]:
    before = call.encode()[: node.col_offset].decode()  # the offsets count bytes
    after = call.encode()[node.end_col_offset :].decode()
    return (Variation(before + text + after, before + GAP + after) for text in texts)
