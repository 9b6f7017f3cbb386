"""The characters that hide parts of a text from the validators' patterns.

A masked text is as long as the original and keeps its line breaks, so an offset means the same in
both. Patterns write the two masks as `\\x00` and `\\x01`.
"""

CODE = "\0"  # hides what is not prose, and ends a sentence
KEPT = "\1"  # hides words within a sentence that may not be touched, such as a link


def blank(text: str, mask: str = CODE) -> str:
    """Replace every character but the line breaks with `mask`."""
    return "\n".join([mask * len(line) for line in text.split("\n")])
