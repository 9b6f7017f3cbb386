"""Finds, by names alone and in any language, where a test for a monster could begin."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.core.plaintext import alike
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.shape import source_of
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.modules import SurveyedTree

_LONGEST_CHAIN = 4
_MOST_NAMES = 30
_MOST_FILES = 400
_MOST_BLOCKS = 3
_OPENS_A_BLOCK = re.compile(
    r"(\} )?(if|else|elif|for|while|loop|case|default|match|switch|catch)\b"
)


@dataclass(frozen=True)
class Bearings:
    """The way from an existing test to a monster. All is empty if no test leads there.

    Attributes:
        chain: Function names, from the one that the test uses to the monster's.
        test, place: That test's name, and its `path:line`.
    """

    chain: tuple[str, ...] = ()
    test: str = ""
    place: str = ""


def bearings_of(monster: Monster, files: SurveyedTree) -> Bearings:
    """The shortest way, among the files nearest to the monster's. It blocks."""
    language = language_of(monster.path)
    own = PurePosixPath(monster.path)
    paths = [path for path in (*files.modules, *files.tests) if language_of(path) is language]
    paths.sort(
        key=lambda path: (-alike(PurePosixPath(path).parts, own.parts), own.stem not in path)
    )
    contents = files.contents({path: files.entries[path] for path in paths[:_MOST_FILES]})
    chains = deque[tuple[str, ...]]([(monster.function.rpartition(".")[2],)])
    seen = set(chains[0])
    while chains and len(seen) <= _MOST_NAMES:
        chain = chains.popleft()
        word = re.compile(rb"\b%s\b" % re.escape(chain[0]).encode())
        parsed = (source_of(path, data) for path, data in contents.items() if word.search(data))
        sources = [source for source in parsed if source]
        for source in sources:
            for test in source.tests:
                if word.search(source.data, test.node.start_byte, test.node.end_byte):
                    return Bearings(chain, test.name, f"{test.path}:{test.line}")
        for caller in _callers(word, sources) if len(chain) < _LONGEST_CHAIN else ():
            if caller not in seen:
                seen.add(caller)
                chains.append((caller, *chain))
    return Bearings()


def _callers(word: re.Pattern[bytes], sources: Sequence[ParsedFile]) -> list[str]:
    functions = (function for source in sources for function in source.functions)
    named = (each for each in functions if not each.is_anonymous)
    return [each.short_name for each in named if word.search(each.data)]


def blocks_around(code: Sequence[str], monster: Monster) -> list[str]:
    """The lines that open the innermost branches and loops around the monster's, by indentation."""
    found: list[str] = []
    depth = _indentation(code[monster.line - 1])
    for text in reversed(code[monster.first_line : monster.line - 1]):
        if text.strip() and _indentation(text) < depth:
            depth = _indentation(text)
            if _OPENS_A_BLOCK.match(text.strip()):
                found.insert(0, text.strip(" {}"))
    return found[-_MOST_BLOCKS:]


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())
