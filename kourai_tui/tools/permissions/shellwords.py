"""Splits a shell command into the simple commands that it would run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "nohup", "nice", "time", "timeout"),
    *("xargs", "stdbuf", "setsid", "watch", "busybox", "uv", "poetry", "find"),
}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
# These set or evaluate variables, which can change what a later command name means.
_EVALUATING = {"for_statement", "arithmetic_expansion", "subscript", "((", "@"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
# The grammar misreads a line continuation anywhere but after a word and a space, and it
# joins a line that starts with a backslash to the one before.
_ODD_CONTINUATION = re.compile(r"(?<!\S )\\\n|\n\\|\r")


@dataclass(frozen=True)
class SimpleCommand:
    """One simple command. `words` have lost their quotes; variables are not expanded."""

    words: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join(shlex.quote(w) if re.search(r"""[\s'"]|^$""", w) else w for w in self.words)

    def forms(self) -> list[SimpleCommand]:
        """What it may come down to, without assignments, folders, `sudo`, `timeout 5` and such."""
        words = self.words
        while words and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        if not words:
            return []
        starts = range(min(len(words), 40) if os.path.basename(words[0]) in WRAPPERS else 1)
        return [SimpleCommand((os.path.basename(words[n]), *words[n + 1 :])) for n in starts]


@dataclass(frozen=True)
class ShellScript:
    """`opaque` means that it may run more than `parts`, so no narrow rule can vouch for it."""

    parts: tuple[SimpleCommand, ...]
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    opaque: bool = False
    fork_bomb: bool = False


def _syntax_tree(source: bytes) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(source).root_node


def parse(command: str, depth: int = 0) -> ShellScript:
    root = _syntax_tree(command.replace("\n\\", "\n \\").encode(errors="replace"))
    parts: list[SimpleCommand] = []
    reads: list[str] = []
    writes: list[str] = []
    opaque, bomb = root.has_error or bool(_ODD_CONTINUATION.search(command)), False
    for node in _nodes(root):
        if node.type in _SIMPLE:
            parts.append(SimpleCommand(_words(node)))
        elif node.type == "variable_assignment" and node.parent and node.parent.type not in _SIMPLE:
            parts.append(SimpleCommand((_source(node),)))
        elif node.type == "file_redirect":
            targets = [_unquote(n) for n in node.children_by_field_name("destination")[:1]]
            sign = next((n.type for n in node.children if not n.is_named), "")
            if not (sign.endswith("&") and all(t.isdigit() or t == "-" for t in targets)):
                (writes if ">" in sign else reads).extend(targets)
        elif node.type == "function_definition":
            opaque, bomb = True, bomb or _forks_itself(node)
        elif node.type in _EVALUATING or _hides_a_command(node, command):
            opaque = True
    for text in [text for part in parts for text in _scripts(part)] if depth < 5 else ():
        inner = parse(text, depth + 1)
        parts += inner.parts
        reads += inner.reads
        writes += inner.writes
        opaque, bomb = opaque or inner.opaque, bomb or inner.fork_bomb
    return ShellScript(tuple(parts), tuple(reads), tuple(writes), opaque or depth >= 5, bomb)


def _nodes(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: Node) -> tuple[str, ...]:
    words = [child for child in command.children if not child.type.endswith("_redirect")]
    # In `git >log push` the grammar files `push` under the redirect of the enclosing statement.
    node = command
    while (parent := node.parent) and node.end_byte == command.end_byte:
        if parent.type == "redirected_statement":
            for redirect in parent.children_by_field_name("redirect"):
                words += redirect.children_by_field_name("destination")[1:]
                words += redirect.children_by_field_name("argument")
        node = parent
    return tuple(_unquote(word) for word in words)


def _unquote(node: Node) -> str:
    source = _source(node)
    try:
        pieces = shlex.split(source.removeprefix("$") if node.type == "ansi_c_string" else source)
    except ValueError:
        return source
    return pieces[0] if len(pieces) == 1 else source


def _hides_a_command(node: Node, command: str) -> bool:
    """Where the grammar is known to read less than bash runs."""
    if node.type == "heredoc_start":
        return _source(node)[:1] not in ("'", '"') and bool(re.search(r"[`$]", command))
    if node.type == "comment":
        return bool(re.search(r"[`$;&|<>(]", _source(node)))
    if node.type == "simple_expansion":
        return bool(re.search(r"\s", _source(node).strip()))
    if node.named_children or not node.is_named or node.type in ("raw_string", "heredoc_body"):
        return False
    return bool(re.search(r"`|[$<>]\(", _source(node)))


def _forks_itself(function: Node) -> bool:
    name = _source(function.child_by_field_name("name") or function)
    inside = list(_nodes(function))
    calls = sum(node.type == "command_name" and _source(node) == name for node in inside)
    return calls >= 2 and any(node.type in ("|", "&") for node in inside)


def _scripts(part: SimpleCommand) -> Iterator[str]:
    """The text that `eval` or `bash -c` would run."""
    for form in part.forms():
        program, *rest = form.words
        if program == "eval":
            yield " ".join(rest)
        elif program in SHELLS:
            flags = [n for n, word in enumerate(rest[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
            yield from (rest[n + 1] for n in flags[:1])
