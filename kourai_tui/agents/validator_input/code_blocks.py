"""Masks the code and the block quotations in Markdown, reStructuredText, HTML and docstrings."""

import re
from dataclasses import dataclass

from kourai_tui.agents.validator_input.masks import CODE, blank

_ELEMENT = re.compile(r"(?is)<(pre|code|script|style|blockquote)\b.*?(?:</\1>|\Z)")
# ``` or ~~~, which may stand in a quotation or after a list's bullet.
_FENCE = re.compile(r"[\s>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
# A directive of reStructuredText whose body is no prose, such as `.. code-block:: python`.
_LITERAL_DIRECTIVE = re.compile(
    r"\s*\.\. (?:code|sourcecode|literalinclude|math|doctest|test|raw|image)"
)
_CODE_INDENT = 4
_NONE = -1


def mask_html_elements(text: str) -> str:
    """Mask `<pre>`, `<code>` and their like, where they are closed."""
    return _ELEMENT.sub(_mask_if_closed, text)


def mask_blocks(text: str, markdown: bool) -> str:
    """Mask fenced, indented and literal blocks, doctests and block quotations."""
    reader = _BlockReader(markdown)
    return "\n".join([CODE * len(row) if reader.hides(row) else row for row in text.split("\n")])


def _mask_if_closed(element: re.Match[str]) -> str:
    is_closed = element[0].lower().endswith(f"</{element[1].lower()}>")
    return blank(element[0]) if is_closed else element[0]


@dataclass(slots=True)
class _BlockReader:
    """Follows a text line by line, and knows which kind of block it is in.

    Attributes:
        markdown: An indent alone makes a code block.
        fence: The marks that opened the present fenced block, if there is one.
        block_indent: Lines indented further than this belong to a literal or indented block.
        margin: The smallest indent of the prose so far.
    """

    markdown: bool
    fence: str = ""
    block_indent: int = _NONE
    margin: int = _NONE
    after_blank: bool = True
    in_doctest: bool = False
    in_list: bool = False

    def hides(self, line: str) -> bool:
        """Take the next line, and return whether it is to be masked."""
        words = line.strip()
        if not words:
            self.after_blank = True
            self.in_doctest = False
            return False
        expanded = line.expandtabs(4)
        indent = len(expanded) - len(expanded.lstrip())
        hidden = True
        if self.fence:
            if words.lstrip("> ").startswith(self.fence):
                self.fence = ""
        elif not 0 <= self.block_indent < indent:
            fence = _FENCE.match(line)
            # In reStructuredText, tildes right below a line underline a heading.
            if fence and (fence[1][0] == "`" or self.markdown or self.after_blank):
                self.fence = fence[1]
            else:
                hidden = self._hides_outside_block(line, words, indent)
        self.after_blank = False
        return hidden

    def _hides_outside_block(self, line: str, words: str, indent: int) -> bool:
        if words.startswith(">>>"):
            self.in_doctest = True
        if self.margin == _NONE:
            self.margin = indent
        # A list's own paragraphs are indented, so its code is indented twice.
        code_indent = 2 * _CODE_INDENT if self.in_list else _CODE_INDENT
        is_code = self.markdown and self.after_blank and indent >= self.margin + code_indent
        self.in_list = bool(_LIST_ITEM.match(line)) or (self.in_list and indent > self.margin)
        if is_code:
            self.block_indent = indent - 1
            return True
        opens_literal = _LITERAL_DIRECTIVE.match(line) or (
            words.endswith("::") and not words.startswith("..")
        )
        self.block_indent = indent if opens_literal else _NONE
        if indent < self.margin:
            self.margin = indent
        return self.in_doctest or words.startswith((">", "$ "))
