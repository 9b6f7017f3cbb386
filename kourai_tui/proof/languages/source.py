"""One version of a source file, read as syntax, so that layout, comments and types do not count."""

from __future__ import annotations

import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import Language, OwnTests, ancestors, descendants, text

if TYPE_CHECKING:
    from tree_sitter import Node

ANONYMOUS = "(anonymous)"
# The shape of the tree says all that these say.
_PUNCTUATION = frozenset({"(", ")", "{", "}", ",", ";", '"', "'", "->", "\n", "string_end"})
# These have children that do not cover their text.
_READ_WHOLE = frozenset({"string_content", "format_specifier"})
_WORD = re.compile(r"[^\W\d][\w$]*")
_RECEIVER = re.compile(r"[&\w' ]*\b(self|cls)")
_MAY_BE_LEFT_OUT = re.compile(r"=(?!>)|^\w+\?|^[*/]|\.\.\.")
_STRING_PREFIX = re.compile(r"""^[A-Za-z]{1,2}(?=["'])""")


@dataclass(frozen=True, slots=True)
class Token:
    """A name, literal or operator, or without a `node` the start or end of a piece of syntax."""

    text: str
    node: Node | None = field(default=None, compare=False)


Tokens = tuple[Token, ...]
_END = Token(">")


@dataclass(frozen=True)
class Statement:
    """A statement or a declaration, without the statements that are nested in it.

    Attributes:
        start, end: Its bytes, with all that is nested in it.
        branches: The kinds of statement that it stands in, outermost first.
    """

    path: str
    start: int
    end: int
    source: ParsedFile = field(compare=False, repr=False)
    node: Node = field(compare=False, repr=False)
    branches: tuple[str, ...] = field(compare=False)
    function: Function | None = field(compare=False, repr=False)

    @property
    def tokens(self) -> Tokens:
        """What it means, with its decorators or attributes."""
        return self._own_code.tokens

    @property
    def lines(self) -> range:
        """Its own lines: for an `if`, those of the condition."""
        return self._own_code.lines

    @property
    def own_text(self) -> str:
        """The text of those lines."""
        rows = self.source.rows[self.lines[0] - 1 : self.lines[-1]]
        return b"\n".join(rows).decode(errors="replace")

    @functools.cached_property
    def traceable(self) -> bool:
        """Whether coverage can show that it ran."""
        return self.source.language.is_traceable(self.node, self.function)

    @property
    def places(self) -> frozenset[tuple[str, int]]:
        """Its lines, in the form in which a test run reports them."""
        return frozenset((self.path, line) for line in self.lines)

    @property
    def is_top_level(self) -> bool:
        """Whether it stands in no function, class or branch."""
        return not self.function and not self.branches

    @property
    def words(self) -> frozenset[str]:
        """The names in it."""
        return words_of(self.tokens)

    @property
    def target(self) -> Tokens:
        """What stands before its `=`, without a type; empty if it assigns nothing."""
        if Token("=") not in self.tokens:
            return ()
        signs = (Token("="), Token(":"))
        return tuple(itertools.takewhile(lambda token: token not in signs, self.tokens))

    @functools.cached_property
    def _own_code(self) -> _OwnCode:
        language = self.source.language
        nested_at = []

        def is_nested(child: Node, parent: Node) -> bool:
            is_of_the_next = child.type in language.attributes and parent.type in language.blocks
            if is_of_the_next or language.is_own_test(child):
                return True
            if child.is_named and language.is_statement(child, parent):
                nested_at.append(child.start_point[0] + 1)
                return True
            return False

        tokens = self.source.tokens(self.node, skip=is_nested)
        first = self.node.start_point[0] + 1
        last = min(nested_at) - 1 if nested_at else self.node.end_point[0] + 1
        decorators = _as_tokens(self.source.data[self.start : self.node.start_byte])
        return _OwnCode((*decorators, *tokens), range(first, max(first, last) + 1))


@dataclass(frozen=True)
class _OwnCode:
    """The part of a statement that is not nested in it."""

    tokens: Tokens
    lines: range


@dataclass(frozen=True)
class Parameter:
    """A function's parameter. Its name and its type are empty where they are not written."""

    name: str = ""
    type: str = ""
    is_optional: bool = False


@dataclass(eq=False)
class Function:
    """A function or method. Those without a name inside it count as part of it.

    Attributes:
        name: With the classes and functions around it, as in `Cart.total`.
        start, end: Its bytes, with its decorators.
    """

    path: str
    name: str
    node: Node
    body: Node
    start: int
    end: int
    source: ParsedFile
    statements: list[Statement] = field(default_factory=list)

    @property
    def data(self) -> bytes:
        """Its text, with its decorators."""
        return self.source.data[self.start : self.end]

    @property
    def decorators(self) -> bytes:
        """The text of its decorators or attributes."""
        return self.source.data[self.start : self.node.start_byte]

    @functools.cached_property
    def signature(self) -> Tokens:
        """Its decorators and parameters."""
        head = self.source.tokens(self.node, skip=lambda child, _: child == self.body)
        return (*_as_tokens(self.decorators), *head)

    @functools.cached_property
    def code(self) -> Tokens:
        """Its body."""
        return self.source.tokens(self.body)

    @property
    def parameters(self) -> list[Parameter]:
        """Its parameters after `self`."""
        listed = self.node.child_by_field_name("parameters")
        nodes = listed.named_children if listed else self.node.children_by_field_name("parameter")
        nodes = [each for each in nodes if "comment" not in each.type]
        nodes = [each for each in nodes if not _RECEIVER.fullmatch(text(each))]
        return [parameter for each in nodes for parameter in _declared_in(each)]

    @property
    def first_parameter(self) -> Parameter:
        """Its first parameter after `self`."""
        return next(iter(self.parameters), Parameter())

    @property
    def is_in_an_object(self) -> bool:
        """Whether it is a member of a JavaScript object other than the module's exports."""
        holder = self.node.parent
        if holder and holder.type == "pair":
            holder = holder.parent
        if not holder or holder.type != "object":
            return False
        return not text(holder.parent).startswith(("module.exports", "export default"))

    @property
    def is_anonymous(self) -> bool:
        """Whether it has no name."""
        return self.short_name == ANONYMOUS

    @property
    def is_async(self) -> bool:
        """Whether a caller has to wait for its result."""
        return Token("async") in self.signature

    @property
    def owner(self) -> str:
        """The classes and functions around it; empty at the top of a file."""
        return self.name.rpartition(".")[0]

    @property
    def short_name(self) -> str:
        """Its name alone."""
        return self.name.rpartition(".")[2]

    @property
    def lines(self) -> range:
        """All its lines, from 1."""
        return range(self.node.start_point[0] + 1, self.node.end_point[0] + 2)

    @property
    def traceable(self) -> list[Statement]:
        """Those of its statements that coverage can show to have run."""
        return [statement for statement in self.statements if statement.traceable]


@dataclass(frozen=True)
class TestDefinition:
    """The code of one test.

    Attributes:
        groups: The names of the classes, modules or suites around it.
        rival_groups: Those of each other test that has its name, in either version of its file.
    """

    __test__ = False
    path: str
    name: str
    line: int
    node: Node = field(compare=False, repr=False)
    tokens: Tokens = field(repr=False)
    groups: tuple[str, ...] = ()
    rival_groups: tuple[tuple[str, ...], ...] = field(default=(), compare=False)

    @property
    def full_name(self) -> tuple[str, ...]:
        """Its groups and its own name."""
        return (*self.groups, self.name)

    @property
    def untitled(self) -> tuple[str, ...]:
        """Its code without its own name."""
        return tuple(token.text for token in self.tokens if token.text != self.name)


@dataclass(frozen=True)
class _Context:
    """Where in the file a node stands."""

    function: Function | None = None
    prefix: str = ""
    branches: tuple[str, ...] = ()


class ParsedFile:
    """A file's functions and statements. Its own tests are among them only `with_own_tests`.

    They and their tokens are only read when asked for, since a change touches few of them.
    """

    def __init__(
        self, language: Language, path: str, data: bytes, *, with_own_tests: bool = False
    ) -> None:
        import tree_sitter

        self.language = language
        self.path = path
        self.data = data
        self.with_own_tests = with_own_tests
        parser = tree_sitter.Parser(tree_sitter.Language(language.grammar(path)))
        self.root = parser.parse(data).root_node
        self._reading = threading.Lock()
        self._found: _Walk | None = None

    @property
    def functions(self) -> list[Function]:
        """All of them, in the order of the file."""
        return self._walk.functions

    @property
    def statements(self) -> list[Statement]:
        """All of them, in the order of the file."""
        return self._walk.statements

    @property
    def used_words(self) -> set[str]:
        """Every name in the code outside its imports."""
        return self._walk.used_words

    @property
    def outside_functions(self) -> list[Statement]:
        """The statements that stand in no function."""
        return [statement for statement in self.statements if not statement.function]

    @functools.cached_property
    def rows(self) -> list[bytes]:
        """Its lines."""
        return self.data.split(b"\n")

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """Every name in the code."""
        imports = [each for each in self.statements if each.node.type in self.language.imports]
        return frozenset(self.used_words.union(*(each.words for each in imports)))

    @functools.cached_property
    def including_own_tests(self) -> ParsedFile:
        """The same file, with its own tests among its functions and statements."""
        if not any(map(self.language.is_own_test, descendants(self.root))):
            return self
        return ParsedFile(self.language, self.path, self.data, with_own_tests=True)

    @functools.cached_property
    def own_tests(self) -> dict[str, OwnTests]:
        """The places that hold tests or could, by their keys."""
        return {place.key: place for place in self.language.own_tests(self)}

    @functools.cached_property
    def tests(self) -> list[TestDefinition]:
        """The tests that the file defines."""
        found = []
        for node in descendants(self.root):
            if name := self.language.test_name(node):
                line = node.start_point[0] + 1
                groups = self._groups_around(node)
                found.append(TestDefinition(self.path, name, line, node, self.tokens(node), groups))
        return found

    def _groups_around(self, node: Node) -> tuple[str, ...]:
        names = [self.language.group_name(each) for each in ancestors(node)]
        return tuple(filter(None, reversed(names)))

    def tokens(self, top: Node, skip: Callable[[Node, Node], bool] | None = None) -> Tokens:
        """What a node means, in a form that compares. `skip` gets each node and its parent."""
        language = self.language
        found = []
        pending: list[Node | Token] = [top]
        while pending:
            node = pending.pop()
            if isinstance(node, Token):
                found.append(node)
            elif synonym := language.synonym_of(node):
                found.append(Token(synonym, node))
            elif not node.child_count or node.type in _READ_WHOLE:
                if node.type not in _PUNCTUATION and node.type not in language.blocks:
                    found.append(Token(_leaf_text(node), node))
            else:
                children = language.wrapped_by(node, self)
                if children is None:
                    found.append(_start_of(node.type))
                    pending.append(_END)
                    children = node.children
                pending += (
                    child
                    for child in reversed(children)
                    if not language.is_inert(child) and not (skip and skip(child, node))
                )
        return tuple(found)

    @property
    def _walk(self) -> _Walk:
        with self._reading:  # a function is known by its identity, so there must be only one
            self._found = self._found or _Walk(self)
            return self._found


class _Walk:
    """What one walk through a file finds."""

    def __init__(self, source: ParsedFile) -> None:
        self._source = source
        self.functions: list[Function] = []
        self.statements: list[Statement] = []
        self.used_words: set[str] = set()
        self._read()

    def _read(self) -> None:
        language = self._source.language
        root = self._source.root
        pending = [(child, root, _Context()) for child in reversed(root.named_children)]
        while pending:
            node, parent, context = pending.pop()
            is_left_out = not self._source.with_own_tests and language.is_own_test(node)
            if is_left_out or language.is_inert(node):
                continue
            if node == parent.child_by_field_name("alternative"):
                context = _within(context, "else")
            if language.is_statement(node, parent):
                self._add_statement(node, context)
                context = _within(context, node.type)
            if node.type in language.functions:
                context = self._add_function(node, context)
            elif node.type in language.scopes:
                prefix = f"{context.prefix}{language.name_of(node)}."
                context = _Context(context.function, prefix, context.branches)
            elif _is_name(node) and language.imports.isdisjoint(context.branches[-1:]):
                self.used_words.add(text(node))
            pending += ((child, node, context) for child in reversed(node.named_children))

    def _add_statement(self, node: Node, context: _Context) -> None:
        start, end = self._source.language.whole(node)
        statement = Statement(
            self._source.path,
            start,
            end,
            source=self._source,
            node=node,
            branches=context.branches,
            function=context.function,
        )
        self.statements.append(statement)
        if context.function:
            context.function.statements.append(statement)

    def _add_function(self, node: Node, context: _Context) -> _Context:
        """Note the function, and return the context of what is in it."""
        body = node.child_by_field_name("body")
        own_name = self._source.language.name_of(node)
        is_in_named_function = context.function is not None and bool(context.prefix)
        if not body or (is_in_named_function and not own_name):
            return context
        name = context.prefix + (own_name or ANONYMOUS)
        start, end = self._source.language.whole(node)
        function = Function(self._source.path, name, node, body, start, end, source=self._source)
        self.functions.append(function)
        return _Context(function, f"{name}." if own_name else context.prefix)


@functools.lru_cache(128)
def parse(language: Language, path: str, data: bytes) -> ParsedFile:
    """The file as syntax. Do not change it."""
    return ParsedFile(language, path, data)


def words_of(tokens: Tokens) -> frozenset[str]:
    """The names among the tokens."""
    return frozenset(token.text for token in tokens if token.node and _is_name(token.node))


def literals_in(language: Language, top: Node) -> Iterator[str]:
    """The numbers and strings within a node, without their quotes and prefixes."""
    waiting = [(top, top.parent)]  # to ask each row of a long table for its parent is slow
    while waiting:
        node, parent = waiting.pop()
        waiting += ((child, node) for child in reversed(node.named_children))
        is_literal = node.type in language.numbers or node.type in language.strings
        if is_literal and not (parent and language.is_inert(parent)):
            yield _STRING_PREFIX.sub("", text(node)).strip("'\"`")


def _declared_in(node: Node) -> list[Parameter]:
    """One parameter, or several that share a type, as in Go's `shelf, item string`."""
    written = text(node)
    names = list(map(text, node.children_by_field_name("name")))
    names = names or re.findall(r"^(?:mut )?([\w$]*)", written)
    type_name = text(node.child_by_field_name("type"))
    is_optional = bool(_MAY_BE_LEFT_OUT.search(written))
    return [Parameter(name, type_name, is_optional) for name in names]


def _is_name(node: Node) -> bool:
    return node.type.endswith("identifier") and bool(_WORD.fullmatch(text(node)))


def _as_tokens(decorators: bytes) -> Tokens:
    return tuple(map(Token, decorators.decode("latin-1").split()))


@functools.cache
def _start_of(node_type: str) -> Token:
    return Token(f"<{node_type}")


def _within(context: _Context, branch: str) -> _Context:
    return _Context(context.function, context.prefix, (*context.branches, branch))


def _leaf_text(node: Node) -> str:
    """A leaf's text, without the kind of its quotes or line endings."""
    if node.type == "string_start":
        return text(node).rstrip("'\"").lower()
    return text(node).replace("\r\n", "\n")
