"""The faults that can be planted in a piece of code, in any of the known languages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kourai_tui.proof.languages.language import (
    Language,
    Splice,
    descendants,
    replacement,
    spliced,
    text,
)
from kourai_tui.proof.languages.source import Function, ParsedFile, parse

if TYPE_CHECKING:
    from tree_sitter import Node

# `answer` is a constant that is returned, `value` any other constant or an operator, and `step` a
# whole statement or condition.
FaultKind = Literal["answer", "value", "step", "empty", "undo"]
# The slip that a programmer would have made.
Mistake = Literal[
    "off_by_one", "flipped_guard", "wrong_operator", "wrong_text", "dropped_step", "lost_answer"
]

_SHOWN_CHARS = 50
_PAIRS = {"<": "<=", ">": ">=", "==": "!=", "===": "!==", "&&": "||", "and": "or", "in": "not in"}
_PAIRS |= {"is": "is not", "+": "-", "*": "/", "+=": "-=", "<<": ">>", "|": "&", "min": "max"}
_SWAPS = _PAIRS | {second: first for first, second in _PAIRS.items()}
_SWAPS |= {"//": "*", "%": "/", "??": "&&"}
_BOUNDS = frozenset({"<", "<=", ">", ">="})
_GUARDS = frozenset({"==", "!=", "===", "!==", "&&", "||", "and", "or", "in", "not in", "??"})
_GUARDS |= {"is", "is not"}
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
MADE_UP_KEY = '{"x": 0}'
_EMPTY_ANSWERS = {"None": "0", "null": "0", "undefined": "0", "[]": "[0]", "{}": MADE_UP_KEY}
# No test should be asked to notice these.
_LOGGING = re.compile(
    r"(?i)(e?print\w*!?|(.*\b)?(_?log(ger|ging)?|warnings|console)(\.|::)\w+!?)\("
)
_METADATA = re.compile(
    r"__(all|author|copyright|credits|license)__|\w+ = (\w+\.)?(TypeVar|ParamSpec|NewType)\("
)
_MESSAGE = re.compile(
    r"(?i)error|exception|warn|panic|\braise\b|\bthrow\b|\bexpect\(|\bassert|^msg = "
)
_REFUSAL = re.compile(r"(raise|throw|panic)\b|return .*\b(Errorf|errors\.New|Err)\(")
_PLAIN_START = re.compile(r"""[^\\{$%"'`][^"'`]""")
_VARIABLES_OR_EXPORTS = re.compile(r"[\w$, ]+$|exports|module")
_LOOP = re.compile(r"(for|for_in|while|do)_statement")
_LEAVES_A_BLOCK = re.compile(r"(raise|throw|break|continue)_statement")


@dataclass(frozen=True)
class Fault:
    """One mistake in one file.

    Attributes:
        what: The mistake in words, such as "`a < b` becoming `a <= b`".
        data: The whole file with the mistake in it.
        is_as_it_was: Whether it brings back an operation of the old code's.
        is_in_old_code: Whether it lies in a few words that the old code had too.
    """

    path: str
    line: int
    kind: FaultKind
    what: str
    data: bytes
    is_as_it_was: bool = False
    is_in_old_code: bool = False


@dataclass(frozen=True)
class Site:
    """A place for a fault. The file is only rewritten for the few that are tried.

    Attributes:
        operation: Where an operator is swapped, its expression without and with the fault.
    """

    source: ParsedFile
    line: int
    kind: FaultKind
    what: str
    splices: tuple[Splice, ...]
    mistake: Mistake
    operation: tuple[bytes, bytes] = (b"", b"")
    is_as_it_was: bool = False
    is_in_old_code: bool = False

    def fault(self) -> Fault:
        """The fault, in a file that imports no more and no less than it needs."""
        source = self.source
        data = spliced(source.data, list(self.splices))
        data = source.language.with_imports(parse(source.language, source.path, data), source)
        marks = (self.is_as_it_was, self.is_in_old_code)
        return Fault(source.path, self.line, self.kind, self.what, data, *marks)


def emptying(source: ParsedFile, function: Function) -> Site:
    """The fault that makes a function do nothing."""
    splices = tuple(source.language.emptied(function))
    line = function.statements[0].lines[0] if function.statements else function.lines[0]
    return Site(source, line, "empty", f"`{function.name}` doing nothing", splices, "lost_answer")


def fixed_answers(source: ParsedFile, function: Function) -> list[Site]:
    """Two faults that each make a function return one constant; none if it returns no value."""
    splices = source.language.fixed_answers(function)
    return _answering(function, splices, "giving a fixed answer")


def empty_answer(source: ParsedFile, function: Function) -> list[Site]:
    """The fault that makes a function return an empty collection, if there is one."""
    return _answering(function, source.language.empty_answer(function), "returning nothing")


def given_back(source: ParsedFile, function: Function) -> list[Site]:
    """The fault that makes a function return its first argument, if there is one."""
    return _answering(function, source.language.given_back(function), "giving its argument back")


def _answering(function: Function, splices: Iterable[Splice], how: str) -> list[Site]:
    """A fault for each edit that puts another answer in the function's place."""
    what = f"`{function.name}` {how}"
    return [
        Site(function.source, function.lines[0], "empty", what, (splice,), "lost_answer")
        for splice in splices
    ]


def sites_around(source: ParsedFile, leaves: Iterable[Node]) -> list[Site]:
    """The faults at these leaves, and in the expressions and the statement around each."""
    language = source.language
    seen = set()
    found: list[Site] = []
    for leaf in leaves:
        nodes = _up_to_statement(language, leaf)
        statement = text(nodes[-1])
        is_import = nodes[-1].type in language.imports
        if is_import or _LOGGING.match(statement) or _METADATA.match(statement):
            continue
        if any(map(language.takes_no_fault, nodes)):
            continue
        if leaf.type == "return":  # an empty value, such as `{}`, has no leaf of its own
            nodes[:0] = [each for each in nodes[-1].named_children if not each.named_children]
        is_message = _words_an_error(language, nodes[-1])
        for node in nodes:
            if node.id not in seen:
                seen.add(node.id)
                found += _sites_at(source, node, is_message)
    return found


def _words_an_error(language: Language, statement: Node) -> bool:
    """Whether a statement speaks of an error, or hands one's text to its base class."""
    code = text(statement)[:200]
    if code.startswith("super("):
        holder: Node | None = statement
        while holder and holder.type not in language.scopes:
            holder = holder.parent
        code += text(holder).partition("\n")[0]
    return bool(_MESSAGE.search(code))


def only_rewords(old: Function, new: Function) -> bool:
    """Whether the two differ in nothing but sentences in their errors and logs."""
    if old.signature != new.signature or len(old.code) != len(new.code):
        return False
    changed = [now.node for was, now in zip(old.code, new.code, strict=True) if was != now]
    return all(node and _is_a_sentence_for_people(new.source.language, node) for node in changed)


def _is_a_sentence_for_people(language: Language, leaf: Node) -> bool:
    nodes = _up_to_statement(language, leaf)
    statement = text(nodes[-1])
    is_a_sentence = " " in text(leaf) and any(node.type in language.strings for node in nodes)
    return is_a_sentence and bool(_LOGGING.match(statement) or _REFUSAL.match(statement))


def _up_to_statement(language: Language, node: Node) -> list[Node]:
    nodes = [node]
    while node.parent and not language.is_statement(node, node.parent):
        node = node.parent
        nodes.append(node)
    return nodes


def _sites_at(source: ParsedFile, node: Node, is_message: bool) -> Iterator[Site]:
    language = source.language

    def site(kind: FaultKind, target: Node, new: str, shown: Node | None = None) -> Site:
        shown = shown or target
        edit = replacement(target, new)
        old_text = source.data[shown.start_byte : shown.end_byte]
        offset = shown.start_byte
        new_text = spliced(old_text, [Splice(edit.start - offset, edit.end - offset, edit.text)])
        skipped = max(0, edit.start - offset - _SHOWN_CHARS // 2)
        what = f"`{_short(old_text, skipped)}` becoming `{_short(new_text, skipped)}`"
        mistake = _mistake(language, target, new)
        operation = (old_text, new_text) if shown.type in language.operations else (b"", b"")
        return Site(source, target.start_point[0] + 1, kind, what, (edit,), mistake, operation)

    is_answer = _is_returned(language, node)
    if (value := _other_value(language, node, is_answer, is_message)) is not None:
        yield site("answer" if is_answer else "value", node, value)
    elif operator := _operator_to_swap(language, node):
        yield site("value", operator, _SWAPS[operator.type], shown=node)
    elif _is_called(node) and text(node) in ("min", "max"):
        yield site("value", node, _SWAPS[text(node)])
    elif condition := _plain_condition(language, node):
        yield site("step", condition, language.negation.format(text(condition)))
    elif _can_go(language, node):
        yield site("step", node, language.no_statement)
    elif node.type == "return_statement" and language.nothing and node.named_children:
        returned = node.named_children[0]
        if _other_value(language, returned, is_answer=True, is_message=False) is None:
            yield site("step", returned, language.nothing, shown=node)


def _operator_to_swap(language: Language, node: Node) -> Node | None:
    """The node's operator, if it has a counterpart and does not just put a text together."""
    if node.type not in language.operations:
        return None
    operators = [each for each in node.children if not each.is_named and each.type in _SWAPS]
    if any(child.type in language.strings for child in node.children):
        operators = [each for each in operators if each.type not in ("+", "+=", "%")]
    return next(iter(operators), None)


def _mistake(language: Language, target: Node, new: str) -> Mistake:
    """The kind of slip that puts `new` in the target's place."""
    if new == language.no_statement:
        return "dropped_step"
    if new == language.nothing or text(target) in _EMPTY_ANSWERS:
        return "lost_answer"
    if new in _BOUNDS or target.type in language.numbers:
        return "off_by_one"
    if target.type in language.strings | language.shown_texts:
        return "wrong_text"
    if new in _SWAPS and new not in _GUARDS:
        return "wrong_operator"
    return "flipped_guard"


def _other_value(language: Language, node: Node, is_answer: bool, is_message: bool) -> str | None:
    """Another constant in place of this one; None if it is none, or nobody would mind."""
    written = text(node)
    if node.type in language.numbers:
        if node.parent and node.parent.type == "field_expression":  # as in `pair.0`
            return None
        if not (number := re.fullmatch(r"(0|[1-9][\d_]*)((\.\d*)?([iuf]\w+)?)", written)):
            return None
        if node.parent and text(node.parent) == "-1":  # it stands for "none", as -2 would too
            return "0"
        return f"{int(number[1].replace('_', '')) + 1}{number[2]}"
    if node.type in language.booleans:
        return _OPPOSITES.get(written)
    if node.type in language.shown_texts:
        slipped = re.sub(r"\w", r"\g<0>x", written, count=1)
        return slipped if slipped != written else None
    if node.type in language.strings:
        opening = re.match(r"\w*(\"\"\"|'''|[\"'`])", written)
        if is_message or not opening or _is_required_path(node):
            return None
        return _with_a_slip(written, opening.end())
    return _EMPTY_ANSWERS.get(written) if is_answer and language.nothing and node.is_named else None


def _with_a_slip(literal: str, start: int) -> str:
    """The text with an `x` after its first letter, so that a search for all of it fails too.

    Where that might break an escape or a placeholder, the `x` comes before it.
    """
    if _PLAIN_START.match(literal, start):
        start += 1
    return f"{literal[:start]}x{literal[start:]}"


def _is_returned(language: Language, node: Node) -> bool:
    parent = node.parent
    if parent and parent.type == "expression_list":
        parent = parent.parent
    if not parent:
        return False
    is_last_value = not language.nothing and language.is_statement(node, parent)
    return parent.type.startswith("return_") or is_last_value


def _is_called(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type in ("member_expression", "field_expression", "selector_expression"):
        return True
    return parent is not None and parent.child_by_field_name("function") == node


def _is_required_path(node: Node) -> bool:
    call = node.parent.parent if node.parent else None
    return text(call).startswith(("require(", "import("))


def _plain_condition(language: Language, node: Node) -> Node | None:
    """The condition of an `if` or a choice of two values, unless it takes a finer fault."""
    if node.type == "conditional_expression":  # Python's grammar gives its parts no names
        condition: Node | None = [each for each in node.named_children if not each.is_extra][1]
    elif node.type.startswith(("if_", "elif_", "ternary_")):
        condition = node.child_by_field_name("condition")
    else:
        return None
    while condition and condition.type == "parenthesized_expression":
        condition = condition.named_children[0]
    if not condition or condition.type.startswith("let_"):
        return None
    if condition.type in language.operations and not _orders_two_values(language, condition):
        return None
    return condition


def _orders_two_values(language: Language, operation: Node) -> bool:
    """Whether it is like `a < b`. Where that picks the lesser, `a <= b` is no fault at all."""
    is_ordering = any(child.type in _BOUNDS for child in operation.children)
    return is_ordering and not any(node.type in language.numbers for node in descendants(operation))


def _can_go(language: Language, node: Node) -> bool:
    """Whether it is a statement that is there for its effect, and declares nothing."""
    if _LEAVES_A_BLOCK.fullmatch(node.type) or node.type == "inc_statement":
        return not _skips_nothing(language, node)
    inner = node
    if node.type == "expression_statement" and node.named_children:
        inner = node.named_children[0]
    elif node.type != "assignment_statement":
        return False
    if assigned := inner.child_by_field_name("left"):
        return not _VARIABLES_OR_EXPORTS.match(text(assigned))
    return inner.type.startswith(("call", "await", "update"))


def _skips_nothing(language: Language, node: Node) -> bool:
    """Whether it is a `continue` after which its loop has no more to do anyway."""
    if text(node).rstrip(";") != "continue":
        return False
    while node.parent and not _LOOP.fullmatch(node.type):
        later = node.next_named_sibling
        while later and language.is_inert(later):
            later = later.next_named_sibling
        if later and (node.parent.type in language.blocks or node.parent.type == "switch_body"):
            return False
        node = node.parent
    return True


def _short(code: bytes, skipped: int) -> str:
    """The code on one line. If it is long, its first `skipped` bytes go, and then its end."""
    words = " ".join(code.decode(errors="replace").split())
    if len(words) > _SHOWN_CHARS and skipped:
        words = "…" + " ".join(code[skipped:].decode(errors="ignore").split())
    return words if len(words) <= _SHOWN_CHARS else words[: _SHOWN_CHARS - 1] + "…"
