"""Tells the prose in a text from its code, keeping every character at its offset."""

import bisect
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

# In a masked text, CODE ends a sentence and KEPT stands for a word that may not be touched.
CODE, KEPT = "\0", "\1"

_SYNTAX = {
    suffix: syntax
    for syntax, suffixes in {
        "python": "py pyi pyw",
        "slash": "c h cc cpp hpp cs go java js jsx mjs cjs ts tsx kt rs scala swift dart css scss",
        "hash": "sh bash zsh fish rb pl r toml yaml yml ini cfg conf makefile dockerfile",
        "markup": "html htm xml",
        "text": "md markdown mdx txt text adoc",
        "rst": "rst",
        "data": "json jsonl ipynb lock csv tsv svg map snap diff patch",
    }.items()
    for suffix in suffixes.split()
}
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_TRIPLE = r'''"""(?:[^"\\]|\\.|"(?!""))*+(?:""")?|\'\'\'(?:[^'\\]|\\.|'(?!\'\'))*+(?:\'\'\')?'''
_TOKENS = {
    "python": rf"(?P<note>\#[^\n]*)|(?P<long>{_TRIPLE})|{_STRING}",
    "hash": rf"(?P<note>(?<!\S)\#[^\n]*)|{_TRIPLE}|{_STRING}",
    "slash": r"(?P<note>(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z))|`(?:[^`\\]|\\.)*+`?|'(?:\\.|[^'\n])'"
    rf"|(?<![&<\w])(?:{_STRING})",
}
_MARKERS = re.compile(r"(?m)^[ \t]*(?:\#+:?|//+!?|/?\*+(?!/))|\*/\Z")
_DIRECTIVE = re.compile(r"#!|(?:#|//) ?(?:noqa|type:|pragma|fmt:|ruff:|pylint:|-\*-|eslint|go:)")
_OLD_CODE = re.compile(r"\s*(?:[\w.\[\]]+ ?[-+|]?= ?\S|(?:def|class) \w+[(:]|import [\w.]+$)")
_ELEMENT = re.compile(r"(?is)<(pre|code|script|style|blockquote)\b.*?(?:</\1>|\Z)")
_FENCE = re.compile(r"[\s>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_LITERAL = re.compile(r"\s*\.\. (?:code|sourcecode|literalinclude|math|doctest|test|raw|image)")
_WRAPPED = r"(?:[^{0}\n]|\n(?![ \t]*\n)){{1,600}}+"
CODE_SPAN = "``" + _WRAPPED.format("`") + "``|`" + _WRAPPED.format("`") + "`"
QUOTATION = "|".join(
    (
        r'(?<![\w"])"' + _WRAPPED.format('"\0') + '"',
        "[“„]" + _WRAPPED.format("“”„\0") + "[”“]",
        "«" + _WRAPPED.format("«»\0") + "»",
        r"(?<!\w)['‘](?:[^'‘’\n\x00]|(?<=\w)['’](?=\w)){1,300}+['’](?!\w)",
    )
)
LINK = (
    r"\[[^\[\]]{0,300}+\](?:\([^()\s]{0,600}+[^()\n]{0,200}+\)|\[[^\[\]\n]{0,100}+\]|:[^\n]*)"
    r"|(?:https?://|www\.)[^\s<>]+|<a\s[^<>]{0,600}+>[^<]{0,300}+|</?[A-Za-z][^<>]{0,600}+>"
)
_BREAK = re.compile(
    r"[.!?](?<!\bal\.)(?<!\b[A-Z]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bpp\.)[*_)]*(?=\s)"
    r"|\x00+|\n[ \t]*+(?=\n|[-*+•] |\d+[.)] |\#+ |\w+: )|\|"
)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_HEADING = re.compile(r"(?m)^\#+ .*$")


@dataclass(frozen=True)
class Source:
    """A text with LF line endings. The end of `path` says which syntax it is in."""

    text: str
    path: str = "<text>"

    @functools.cached_property
    def syntax(self) -> str:
        """`unknown` is read as text, but never edited."""
        name = self.path.rpartition("/")[2].lower()
        if known := _SYNTAX.get(name.rpartition(".")[2]):
            return known
        if self.text.startswith("#!"):
            return "python" if "python" in self.text.partition("\n")[0] else "hash"
        return "unknown" if "." in name else "text"

    @property
    def is_program(self) -> bool:
        return self.syntax in _TOKENS

    @functools.cached_property
    def prose(self) -> str:
        """The text with all but its comments, docstrings or paragraphs masked as `CODE`."""
        text = self.text.replace(CODE, " ").replace(KEPT, " ")
        text = _COLOUR.sub(lambda code: " " * len(code[0]), text)
        if self.syntax == "data":
            return blank(text)
        if not self.is_program:
            text = _ELEMENT.sub(_without_element, text)
            return text if self.syntax == "markup" else _paragraphs(text, self.syntax != "rst")
        pieces, done = [], 0
        for start, end, words in _notes(text, self.syntax):
            gap = text[done:start]
            pieces += [gap if gap.isspace() and done else blank(gap), words]
            done = end
        return "".join([*pieces, blank(text[done:])])

    @functools.cached_property
    def _lines(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def place(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = bisect.bisect_right(self._lines, offset)
        return line, offset - self._lines[line - 1] + 1

    @functools.cached_property
    def guarded(self) -> str:
        """The prose with its code spans, quotations and links masked as `KEPT`."""
        pattern = f"(?=[`\"“„«'‘\\[<hw])(?:{CODE_SPAN}|{LINK}|{QUOTATION})"
        return re.sub(pattern, _kept, self.prose)

    @functools.cached_property
    def _breaks(self) -> list[int]:
        ends = {found.end() for found in _BREAK.finditer(self.guarded)}
        ends.update(found.end() for found in _HEADING.finditer(self.guarded))
        return sorted({0, *ends, len(self.text)})

    def sentence(self, offset: int) -> tuple[int, int]:
        """The span of the sentence around `offset`, cut at 600 characters either way."""
        index = bisect.bisect_right(self._breaks, offset)
        start = max(self._breaks[index - 1], offset - 600)
        end = min(self._breaks[min(index, len(self._breaks) - 1)], offset + 600)
        words = self.prose[start:end]
        start += len(words) - len(words.lstrip().lstrip("#-*+• "))
        return start, max(start, end - len(words) + len(words.rstrip(" \t\n|\0")))


def blank(text: str, mask: str = CODE) -> str:
    return "\n".join([mask * len(line) for line in text.split("\n")])


def _kept(found: re.Match[str]) -> str:
    words = found[0].rstrip(".,;:!?") if found[0][0] in "hw" else found[0]
    return blank(words, KEPT) + found[0][len(words) :]


def _without_element(found: re.Match[str]) -> str:
    return blank(found[0]) if found[0].lower().endswith(f"</{found[1].lower()}>") else found[0]


def _notes(text: str, syntax: str) -> Iterator[tuple[int, int, str]]:
    """Each comment and docstring, with its markers turned into spaces."""
    depth = done = 0
    for token in re.finditer(_TOKENS[syntax], text, re.DOTALL):
        start, end = token.span()
        code, done = text[done:start], end
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if token.lastgroup == "note" and not _DIRECTIVE.match(token[0]):
            words = _MARKERS.sub(lambda marker: " " * len(marker[0]), token[0])
            if not _OLD_CODE.match(words):
                yield start, end, words
        elif token.lastgroup == "long" and depth <= 0 and end - start > 6:
            before, newline, indent = code.rpartition("\n")
            alone = (newline or start == len(code)) and indent.strip() in ("", "r", "R", "u")
            rest = text[end : end + 80].lstrip(" \t")[:1]
            if alone and not before.endswith("\\") and rest in ("", "\n", "#"):
                yield start + 3, end - 3, _paragraphs(token[0][3:-3], markdown=False)


def _paragraphs(text: str, markdown: bool) -> str:
    """Masks fenced, indented and literal blocks, doctests and block quotations."""
    lines = text.split("\n")
    fence, block, doctest, after_blank, margin, listing = "", -1, False, True, -1, False
    for number, line in enumerate(lines):
        words = line.strip()
        if not words:
            after_blank, doctest = True, False
            continue
        indent = len(wide := line.expandtabs(4)) - len(wide.lstrip())
        if fence:
            fence, hidden = "" if words.lstrip("> ").startswith(fence) else fence, True
        elif 0 <= block < indent:
            hidden = True
        elif (opened := _FENCE.match(line)) and (opened[1][0] == "`" or markdown or after_blank):
            fence, hidden = opened[1], True
        else:
            doctest |= words.startswith(">>>")
            margin = indent if margin < 0 else margin
            inset = markdown and after_blank and indent >= margin + 4 * (1 + listing)
            hidden = doctest or inset or words.startswith((">", "$ "))
            listing = bool(_ITEM.match(line)) or (listing and indent > margin)
            literal = _LITERAL.match(line) or (words.endswith("::") and words[:2] != "..")
            block = indent - 1 if inset else indent if literal else -1
            margin = margin if inset else min(margin, indent)
        if hidden:
            lines[number] = CODE * len(line)
        after_blank = False
    return "\n".join(lines)
