"""Splits a shell command into the simple commands that it would run."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
# Programs that run another program, which is named somewhere among their arguments.
WRAPPERS = {
    "env",
    "sudo",
    "doas",
    "command",
    "builtin",
    "exec",
    "nohup",
    "nice",
    "time",
    "timeout",
    "xargs",
    "stdbuf",
    "setsid",
    "watch",
    "busybox",
    "uv",
    "poetry",
    "find",
}
# The real program is looked for among this many words after a wrapper.
_MAX_WRAPPED_WORDS = 40
# `eval` and `bash -c` are followed this deep. A command that nests further is opaque.
_MAX_DEPTH = 5
# Node types of the tree-sitter grammar.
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
        """The command as rules see it, quoted only where a word would otherwise be misread."""
        return " ".join(map(_quote_if_needed, self.words))

    def unwrapped(self) -> list[SimpleCommand]:
        """Return what it may come down to, without assignments, folders and wrappers.

        A wrapper's own options are not known, so each later word is taken for the program in
        turn: `timeout 5 /bin/rm x` gives itself, `5 /bin/rm x`, `rm x` and `x`.
        """
        words = self.words
        while words and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        if not words:
            return []
        is_wrapper = os.path.basename(words[0]) in WRAPPERS
        programs = words[:_MAX_WRAPPED_WORDS] if is_wrapper else words[:1]
        return [
            SimpleCommand((os.path.basename(program), *words[index + 1 :]))
            for index, program in enumerate(programs)
        ]


@dataclass
class ShellScript:
    """What a command line would do, as far as its syntax shows.

    Attributes:
        commands: Its simple commands, those inside substitutions and `bash -c` included.
        reads: The files that it redirects input from.
        writes: The files that it redirects output to.
        opaque: It may run more than `commands`, so no narrow rule can vouch for it.
        fork_bomb: It defines a function that starts copies of itself.
    """

    commands: list[SimpleCommand] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    opaque: bool = False
    fork_bomb: bool = False

    def include(self, inner: ShellScript) -> None:
        """Add all that a script which this one runs would do."""
        self.commands += inner.commands
        self.reads += inner.reads
        self.writes += inner.writes
        self.opaque |= inner.opaque
        self.fork_bomb |= inner.fork_bomb


def _quote_if_needed(word: str) -> str:
    if not word or re.search(r"""[\s'"]""", word):
        return shlex.quote(word)
    return word


def _syntax_tree(source: bytes) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(source).root_node


def parse(command: str, depth: int = 0) -> ShellScript:
    """Parse a command line without running it. `depth` counts the `eval`s around it."""
    root = _syntax_tree(command.replace("\n\\", "\n \\").encode(errors="replace"))
    script = ShellScript(opaque=root.has_error or bool(_ODD_CONTINUATION.search(command)))
    for node in _nodes(root):
        if node.type in _SIMPLE:
            script.commands.append(SimpleCommand(_words(node)))
        elif _is_lone_assignment(node):
            script.commands.append(SimpleCommand((_source(node),)))
        elif node.type == "file_redirect":
            _add_redirect(script, node)
        elif node.type == "function_definition":
            script.opaque = True
            script.fork_bomb |= _forks_itself(node)
        elif node.type in _EVALUATING or _hides_a_command(node, command):
            script.opaque = True
    if depth >= _MAX_DEPTH:
        script.opaque = True
        return script
    for outer in list(script.commands):
        for text in _inner_scripts(outer):
            script.include(parse(text, depth + 1))
    return script


def _is_lone_assignment(node: Node) -> bool:
    """Whether the node is a statement such as `PATH=.`, and not a prefix of a command."""
    if node.type != "variable_assignment":
        return False
    return node.parent is not None and node.parent.type not in _SIMPLE


def _add_redirect(script: ShellScript, redirect: Node) -> None:
    destinations = redirect.children_by_field_name("destination")
    if not destinations:
        return
    target = _unquote(destinations[0])
    operator = next((child.type for child in redirect.children if not child.is_named), "")
    # `2>&1` and `<&-` name a descriptor, not a file.
    if operator.endswith("&") and (target.isdigit() or target == "-"):
        return
    if ">" in operator:
        script.writes.append(target)
    else:
        script.reads.append(target)


def _nodes(root: Node) -> Iterator[Node]:
    """Yield the node and all below it, in source order."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: Node) -> tuple[str, ...]:
    """Return the words of a simple command, without its redirections."""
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
    """Return a word without its quotes, or as it is written if it is not one plain word."""
    source = _source(node)
    try:
        pieces = shlex.split(source.removeprefix("$") if node.type == "ansi_c_string" else source)
    except ValueError:
        return source
    return pieces[0] if len(pieces) == 1 else source


def _hides_a_command(node: Node, command: str) -> bool:
    """Whether this is one of the places where the grammar reads less than bash runs."""
    if node.type == "heredoc_start":
        is_quoted = _source(node).startswith(("'", '"'))
        return not is_quoted and bool(re.search(r"[`$]", command))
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


def _inner_scripts(command: SimpleCommand) -> Iterator[str]:
    """Yield the text that `eval` or `bash -c` would run."""
    for form in command.unwrapped():
        program, *arguments = form.words
        if program == "eval":
            yield " ".join(arguments)
        elif program in SHELLS:
            for flag, script in itertools.pairwise(arguments):
                if re.fullmatch(r"-[a-z]*c[a-z]*", flag):
                    yield script
                    break
