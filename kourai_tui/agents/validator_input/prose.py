"""Tells the prose in a text from its code, keeping every character at its offset."""

import bisect
import functools
import re
from dataclasses import dataclass

from kourai_tui.agents.validator_input.code_blocks import mask_blocks, mask_html_elements
from kourai_tui.agents.validator_input.comments import PROGRAM_SYNTAXES, mask_code
from kourai_tui.agents.validator_input.masks import CODE, KEPT, blank

# The syntaxes `slash` and `hash` are named after the way that their comments start.
_SUFFIXES = {
    "python": "py pyi pyw",
    "slash": "c h cc cpp hpp cs go java js jsx mjs cjs ts tsx kt rs scala swift dart css scss",
    "hash": "sh bash zsh fish rb pl r toml yaml yml ini cfg conf makefile dockerfile",
    "markup": "html htm xml",
    "text": "md markdown mdx txt text adoc",
    "rst": "rst",
    "data": "json jsonl ipynb lock csv tsv svg map snap diff patch",
}
_SYNTAX_BY_SUFFIX = {
    suffix: syntax for syntax, suffixes in _SUFFIXES.items() for suffix in suffixes.split()
}
SENTENCE_REACH = 600


def _up_to(marks: str) -> str:
    """A pattern for the text before one of the marks. It may wrap, but not span a blank line."""
    return rf"(?:[^{marks}\n]|\n(?![ \t]*\n)){{1,600}}+"


# Every repeat below is bounded and possessive, so that unclosed marks cost linear time.
_CODE_SPAN = f"``{_up_to('`')}``|`{_up_to('`')}`"
_QUOTATION = "|".join(
    (
        r'(?<![\w"])"' + _up_to('"' + CODE) + '"',
        "[“„]" + _up_to("“”„" + CODE) + "[”“]",
        "«" + _up_to("«»" + CODE) + "»",
        # In single quotes, which may hold an apostrophe: 'it's fast'
        r"(?<!\w)['‘](?:[^'‘’\n\x00]|(?<=\w)['’](?=\w)){1,300}+['’](?!\w)",
    )
)
_LINK = (
    r"\[[^\[\]]{0,300}+\]"  # [text], and then
    r"(?:\([^()\s]{0,600}+[^()\n]{0,200}+\)"  # (address "title")
    r"|\[[^\[\]\n]{0,100}+\]"  # or [label]
    r"|:[^\n]*)"  # or a label's definition
    r"|(?:https?://|www\.)[^\s<>]+"  # a bare address
    r"|<a\s[^<>]{0,600}+>[^<]{0,300}+"  # an HTML link with its text
    r"|</?[A-Za-z][^<>]{0,600}+>"  # any other tag
)
# The look-ahead lists the first characters of all three, and so skips most offsets at once.
_UNTOUCHABLE = f"(?=[`\"“„«'‘\\[<hw])(?:{_CODE_SPAN}|{_LINK}|{_QUOTATION})"
_SENTENCE_END = re.compile(
    # A closing mark, unless it is that of an initial or an abbreviation.
    r"[.!?](?<!\bal\.)(?<!\b[A-Z]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bpp\.)[*_)]*(?=\s)"
    r"|\x00+"  # masked code
    r"|\n[ \t]*+(?=\n|[-*+•] |\d+[.)] |\#+ |\w+: )"  # a new paragraph, item, heading or `Label: `
    r"|\|"  # the edge of a table's cell
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_HEADING = re.compile(r"(?m)^\#+ .*$")


@dataclass(frozen=True)
class Source:
    """A text to validate, with LF line endings. The end of `path` says which syntax it is in.

    It has three views of equal length: `text` as written, `prose` without the code, and `guarded`
    without the code spans, quotations and links as well.
    """

    text: str
    path: str = "<text>"

    @functools.cached_property
    def syntax(self) -> str:
        """A key of `_SUFFIXES`, or `unknown`, which is read as text but never edited."""
        name = self.path.rpartition("/")[2].lower()
        if known := _SYNTAX_BY_SUFFIX.get(name.rpartition(".")[2]):
            return known
        if self.text.startswith("#!"):
            return "python" if "python" in self.text.partition("\n")[0] else "hash"
        return "unknown" if "." in name else "text"

    @property
    def is_program(self) -> bool:
        """Whether only its comments and docstrings are prose."""
        return self.syntax in PROGRAM_SYNTAXES

    @functools.cached_property
    def prose(self) -> str:
        """The text with all but its comments, docstrings or paragraphs masked as `CODE`."""
        text = self.text.replace(CODE, " ").replace(KEPT, " ")
        text = _TERMINAL_COLOUR.sub(lambda code: " " * len(code[0]), text)
        if self.syntax == "data":
            return blank(text)
        if self.is_program:
            return mask_code(text, self.syntax)
        text = mask_html_elements(text)
        if self.syntax == "markup":
            return text
        return mask_blocks(text, markdown=self.syntax != "rst")

    @functools.cached_property
    def guarded(self) -> str:
        """The prose with its code spans, quotations and links masked as `KEPT`."""
        return re.sub(_UNTOUCHABLE, _mask_as_kept, self.prose)

    def place(self, offset: int) -> tuple[int, int]:
        """The line and the column of an offset, both counted from 1."""
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def sentence(self, offset: int) -> tuple[int, int]:
        """The start and end of the sentence around `offset`, without a bullet or white space.

        A very long one is cut at `SENTENCE_REACH` characters either way.
        """
        edges = self._sentence_edges
        index = bisect.bisect_right(edges, offset)
        start = max(edges[index - 1], offset - SENTENCE_REACH)
        end = min(edges[min(index, len(edges) - 1)], offset + SENTENCE_REACH)
        words = self.prose[start:end]
        start += len(words) - len(words.lstrip().lstrip("#-*+• "))
        end -= len(words) - len(words.rstrip(" \t\n|" + CODE))
        return start, max(start, end)

    def one_line(self, start: int, end: int) -> str:
        """The prose between two offsets, with each run of white space as one space."""
        return " ".join(self.prose[start:end].split())

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @functools.cached_property
    def _sentence_edges(self) -> list[int]:
        ends = {found.end() for found in _SENTENCE_END.finditer(self.guarded)}
        ends.update(found.end() for found in _HEADING.finditer(self.guarded))
        return sorted({0, *ends, len(self.text)})


def _mask_as_kept(found: re.Match[str]) -> str:
    words = found[0]
    if words[0] in "hw":  # the punctuation after a bare address belongs to the sentence
        words = words.rstrip(".,;:!?")
    return blank(words, KEPT) + found[0][len(words) :]
