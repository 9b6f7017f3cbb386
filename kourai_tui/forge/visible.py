"""Spells out the characters that a terminal would hide or obey, for a person who reads a diff."""

import unicodedata

_NAMES = {"\x1b": "ESC", "\r": "CR", "\n": "LF", "\ufeff": "BOM"}
# These count as printable, and draw nothing: fillers, and selectors of a character's variant.
_BLANK_NAMES = ("FILLER", "VARIATION SELECTOR", "GRAPHEME JOINER", "BRAILLE PATTERN BLANK")


def spelled_out(text: str) -> str:
    """The text with a mark such as `⟨ESC⟩` or `⟨U+202E⟩` for each character that is not seen."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(_mark(char) if _is_hidden(char) else char for char in text)


def _is_hidden(char: str) -> bool:
    if char.isascii():
        return not char.isprintable() and char != "\t"
    name = unicodedata.name(char, "")
    return not char.isprintable() or any(blank in name for blank in _BLANK_NAMES)


def _mark(char: str) -> str:
    return f"⟨{_NAMES.get(char) or f'U+{ord(char):04X}'}⟩"
