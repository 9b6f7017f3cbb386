"""The tool that derives CSS, XPath or regex selectors from examples, and tries them out."""

import asyncio
import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_LABELS = ("itemprop", "data-testid", "name", "property", "rel", "class", "id")
Finding = dict[str, Any]


class GenerateParser(Args):
    sample: str = Field(min_length=1, max_length=200_000)
    fields: dict[str, str] = Field(
        min_length=1, max_length=30, description="Name to one value as it is in the sample"
    )
    kind: Literal["css", "xpath", "regex"] = "css"

    def claim(self) -> AccessClaim:
        return AccessClaim(f"{self.kind}: {', '.join(self.fields)}")


@tool("Gen", GenerateParser, limits="200,000 characters, 30 fields.", read_only=True)
async def generate_parser(call: Call, args: GenerateParser) -> Reply:
    """Derive selectors that extract fields from a sample, tested against it."""
    findings = await asyncio.to_thread(_derive, args)
    found = sum("error" not in finding for finding in findings.values())
    summary = f"{found} of {len(findings)} fields"
    return Reply(json.dumps(findings, ensure_ascii=False), summary, ok=found > 0)


def _derive(args: GenerateParser) -> dict[str, Finding]:
    page = None if args.kind == "regex" else _page(args.sample)

    def find(value: str) -> Finding | None:
        if page is None:
            return _regex(args.sample, value)
        return _selector(page, _tidy(value), args.kind)

    missing = {"error": "No selector gives this value. Copy one whole value from the sample."}
    return {name: (v.strip() and find(v.strip())) or missing for name, v in args.fields.items()}


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _finding(selector: str, values: list[str], **more: str) -> Finding:
    shown = [value[:200] for value in values[:10]]
    return {"selector": selector, **more, "count": len(values), "matches": shown}


def _page(sample: str) -> Any:
    from lxml import etree, html

    try:
        return html.document_fromstring(sample.encode(), html.HTMLParser(encoding="utf-8"))
    except etree.LxmlError:
        raise ToolError("The sample is not HTML. Use kind=regex for plain text.") from None


def _selector(page: Any, value: str, kind: str) -> Finding | None:
    elements = [node for node in page.iter() if isinstance(node.tag, str)]
    holders = [(node, "") for node in elements if _tidy(node.text_content()) == value]
    # The innermost element of the first occurrence.
    holders = [(n, "") for n, _ in holders if not any(c.getparent() is n for c, _ in holders[:50])]
    holders += [(n, key) for n in elements for key, text in n.items() if _tidy(text) == value]
    for node, attribute in holders[:5]:
        if attribute and not _NAME.fullmatch(attribute):
            continue
        for css, xpath in _routes(node):
            nodes = page.cssselect(css) if kind == "css" else page.xpath(xpath)
            texts = [n.get(attribute) if attribute else n.text_content() for n in nodes]
            values = [_tidy(text) for text in texts if text is not None]
            # Two hits under one parent are two columns of a record, unless they form a list.
            columns = node.tag != "li" and sum(n.getparent() is node.getparent() for n in nodes) > 1
            if value in values and not columns:
                if kind == "xpath":
                    return _finding(f"{xpath}/@{attribute}" if attribute else xpath, values)
                return _finding(css, values, **({"attribute": attribute} if attribute else {}))
    return None


def _routes(node: Any) -> Iterator[tuple[str, str]]:
    """Ways to the node as CSS and as XPath, those that survive a redesign first."""
    for css, xpath in _labelled(node):
        yield css, f"//{xpath}"
    chain = [node, *node.iterancestors()]
    tags = [n.tag if _NAME.fullmatch(n.tag) else "*" for n in chain]
    top = next((n for n in range(1, len(chain)) if any(_labelled(chain[n]))), len(chain) - 1)
    css, xpath = next(_labelled(chain[top]), (tags[top], tags[top]))
    for positions in range(top + 1):
        steps = [(css, xpath)]
        for n in reversed(range(top)):
            place = 1 + sum(1 for _ in chain[n].itersiblings(chain[n].tag, preceding=True))
            exact = (f"{tags[n]}:nth-of-type({place})", f"{tags[n]}[{place}]")
            steps.append(exact if n < positions and tags[n] != "*" else (tags[n], tags[n]))
        yield " > ".join(step[0] for step in steps), "//" + "/".join(step[1] for step in steps)


def _labelled(node: Any) -> Iterator[tuple[str, str]]:
    tag = node.tag if _NAME.fullmatch(node.tag) else "*"
    for key in _LABELS:
        text = node.get(key, "")
        if key == "class":
            for name in filter(_NAME.fullmatch, text.split()):
                test = f"contains(concat(' ', normalize-space(@class), ' '), ' {name} ')"
                yield f"{tag}.{name}", f"{tag}[{test}]"
        elif re.fullmatch(r"[\w:.-]+", text):
            yield f'{tag}[{key}="{text}"]', f"{tag}[@{key}='{text}']"


def _regex(sample: str, value: str) -> Finding | None:
    """Anchor on the label before the value, else on the shape of its line up to it."""
    alone = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", sample)
    start = alone.start() if alone else sample.find(value)
    if start < 0:
        return None
    before = sample[sample.rfind("\n", 0, start) + 1 : start]
    after = sample[start + len(value) :][:1].strip("\r\n")
    anchors = ["^" + _shape(before)] if len(before) <= 200 else []
    if label := re.search(r"[A-Za-z_][\w-]*[\"']?[ \t]*[:=][^\w\n]*$", before[-80:]):
        anchors.insert(0, re.escape(label[0]))
    anchors.append(re.escape(before[-20:]))
    bodies = [_shape(value)]
    if not after.isalnum() and (not after or after not in value):
        run = r"\S+" if after.isspace() else rf"[^{re.escape(after)}\r\n]+"
        bodies.insert(bool(re.fullmatch(r"[\d\W]+", value)), run)
    for pattern in (f"(?m){anchor}({body})" for anchor in anchors for body in bodies):
        if value in (values := re.findall(pattern, sample)):
            return _finding(pattern, values)
    return None


def _shape(text: str) -> str:
    """A pattern for text of the same build: any number for a number, any word for a word."""
    classes = {"digits": r"\d+", "letters": r"[^\W\d_]+", "gap": r"[ \t]+"}
    runs = re.finditer(r"(?P<digits>\d+)|(?P<letters>[^\W\d_]+)|(?P<gap>[ \t]+)|[\s\S]", text)
    return "".join(classes.get(run.lastgroup or "") or re.escape(run[0]) for run in runs)
