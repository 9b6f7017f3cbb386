"""Finds a CSS selector, an XPath or a regex that extracts a value, for `generate_parser`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from kourai_tui.tools.base import ToolError

# An element of lxml, which has no type annotations.
Element: TypeAlias = Any

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
# The attributes that say what an element is, the most telling first.
_LABELS = ("itemprop", "data-testid", "name", "property", "rel", "class", "id")
_MAX_ELEMENTS_TRIED = 5
_MAX_NESTING_CHECKED = 50
# How far a regex may look back from its value, in characters.
_MAX_LABEL = 80
_MAX_GENERALISED_PREFIX = 200
_MAX_LITERAL_PREFIX = 20


@dataclass(frozen=True)
class Selector:
    """An expression, and all the values that it extracts from the sample.

    CSS cannot select an attribute, so there `attribute` names the one to read.
    """

    expression: str
    values: list[str]
    attribute: str = ""


@dataclass(frozen=True)
class _ElementPath:
    """A way to an element, or one step of it, in both notations."""

    css: str
    xpath: str


def parse_html(sample: str) -> Element:
    """Return the sample's root element, or raise `ToolError` if it is not HTML."""
    from lxml import etree, html

    try:
        return html.document_fromstring(sample.encode(), html.HTMLParser(encoding="utf-8"))
    except etree.LxmlError:
        raise ToolError("The sample is not HTML. Use kind=regex for plain text.") from None


def find_in_html(page: Element, value: str, kind: str) -> Selector | None:
    """Return a `css` or `xpath` selector for the value and its like in the page's other records."""
    value = _collapse_spaces(value)
    for element, attribute in _places_of(value, page)[:_MAX_ELEMENTS_TRIED]:
        if attribute and not _PLAIN_NAME.fullmatch(attribute):
            continue
        for path in _paths_to(element):
            selected = page.cssselect(path.css) if kind == "css" else page.xpath(path.xpath)
            values = _values_of(selected, attribute)
            if value not in values or _spans_columns(selected, element):
                continue
            if kind == "css":
                return Selector(path.css, values, attribute)
            return Selector(f"{path.xpath}/@{attribute}" if attribute else path.xpath, values)
    return None


def _collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def _places_of(value: str, page: Element) -> list[tuple[Element, str]]:
    """Return each element that holds the value, with the attribute, or "" if it is the text."""
    # The tag of a comment is not a string.
    elements = [node for node in page.iter() if isinstance(node.tag, str)]
    holders = [node for node in elements if _collapse_spaces(node.text_content()) == value]
    # Of nested elements with the same text, only the innermost counts.
    outer = {node.getparent() for node in holders[:_MAX_NESTING_CHECKED]}
    places = [(node, "") for node in holders if node not in outer]
    for node in elements:
        for attribute, text in node.items():
            if _collapse_spaces(text) == value:
                places.append((node, attribute))
    return places


def _values_of(elements: list[Element], attribute: str) -> list[str]:
    texts = [node.get(attribute) if attribute else node.text_content() for node in elements]
    return [_collapse_spaces(text) for text in texts if text is not None]


def _spans_columns(selected: list[Element], element: Element) -> bool:
    """Whether two hits share a parent, and so are two columns of one record, not a list."""
    siblings = [node for node in selected if node.getparent() is element.getparent()]
    return element.tag != "li" and len(siblings) > 1


def _paths_to(element: Element) -> Iterator[_ElementPath]:
    """Yield ways to the element, those that would survive a redesign first."""
    for step in _labelled_steps(element):
        yield _ElementPath(step.css, f"//{step.xpath}")
    # Otherwise start from the nearest ancestor that has a label, or from the root.
    below: list[Element] = []
    top = element
    for ancestor in element.iterancestors():
        below.append(top)
        top = ancestor
        if any(_labelled_steps(ancestor)):
            break
    first_step = next(_labelled_steps(top), _tag_step(top))
    # Give ever more of the steps their position among their siblings, from the element up.
    for positioned in range(len(below) + 1):
        steps = [_positioned_step(node) for node in below[:positioned]]
        steps += [_tag_step(node) for node in below[positioned:]]
        steps.append(first_step)
        steps.reverse()
        css = " > ".join(step.css for step in steps)
        xpath = "/".join(step.xpath for step in steps)
        yield _ElementPath(css, f"//{xpath}")


def _tag(element: Element) -> str:
    return str(element.tag) if _PLAIN_NAME.fullmatch(element.tag) else "*"


def _tag_step(element: Element) -> _ElementPath:
    return _ElementPath(_tag(element), _tag(element))


def _positioned_step(element: Element) -> _ElementPath:
    tag = _tag(element)
    if tag == "*":
        return _tag_step(element)
    position = 1 + sum(1 for _ in element.itersiblings(element.tag, preceding=True))
    return _ElementPath(f"{tag}:nth-of-type({position})", f"{tag}[{position}]")


def _labelled_steps(element: Element) -> Iterator[_ElementPath]:
    """Yield a step for each class or other label that the element has."""
    tag = _tag(element)
    for label in _LABELS:
        text = element.get(label, "")
        if label == "class":
            for name in filter(_PLAIN_NAME.fullmatch, text.split()):
                has_class = f"contains(concat(' ', normalize-space(@class), ' '), ' {name} ')"
                yield _ElementPath(f"{tag}.{name}", f"{tag}[{has_class}]")
        elif re.fullmatch(r"[\w:.-]+", text):
            yield _ElementPath(f'{tag}[{label}="{text}"]', f"{tag}[@{label}='{text}']")


def find_regex(sample: str, value: str) -> Selector | None:
    """Return a regex whose one group captures the value and its like on other lines."""
    as_whole_word = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", sample)
    start = as_whole_word.start() if as_whole_word else sample.find(value)
    if start < 0:
        return None
    line_start = sample.rfind("\n", 0, start) + 1
    end = start + len(value)
    next_character = sample[end : end + 1].strip("\r\n")
    for prefix in _prefix_patterns(sample[line_start:start]):
        for group in _value_patterns(value, next_character):
            pattern = f"(?m){prefix}({group})"
            values = re.findall(pattern, sample)
            if value in values:
                return Selector(pattern, values)
    return None


def _prefix_patterns(before: str) -> Iterator[str]:
    """Yield patterns for what precedes the value: its label, the line's shape, the very text."""
    if label := re.search(r"[A-Za-z_][\w-]*[\"']?[ \t]*[:=][^\w\n]*$", before[-_MAX_LABEL:]):
        yield re.escape(label[0])
    if len(before) <= _MAX_GENERALISED_PREFIX:
        yield "^" + _generalise(before)
    yield re.escape(before[-_MAX_LITERAL_PREFIX:])


def _value_patterns(value: str, next_character: str) -> list[str]:
    """Return patterns for the value: its shape, and anything up to the character after it."""
    same_shape = _generalise(value)
    if next_character.isalnum() or (next_character and next_character in value):
        return [same_shape]
    if next_character.isspace():
        up_to_delimiter = r"\S+"
    else:
        up_to_delimiter = rf"[^{re.escape(next_character)}\r\n]+"
    # A number or a date keeps its shape from line to line. Words seldom do.
    if re.fullmatch(r"[\d\W]+", value):
        return [same_shape, up_to_delimiter]
    return [up_to_delimiter, same_shape]


def _generalise(text: str) -> str:
    """Return a pattern for text of the same shape: any number for a number, any word for a word."""
    classes = {"digits": r"\d+", "letters": r"[^\W\d_]+", "gap": r"[ \t]+"}
    runs = re.finditer(r"(?P<digits>\d+)|(?P<letters>[^\W\d_]+)|(?P<gap>[ \t]+)|[\s\S]", text)
    return "".join(classes[run.lastgroup] if run.lastgroup else re.escape(run[0]) for run in runs)
