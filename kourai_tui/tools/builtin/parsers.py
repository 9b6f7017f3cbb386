"""The tool that derives CSS, XPath or regex selectors from examples, and tries them out."""

import asyncio
import json
from typing import Any, Literal

from pydantic import Field

from kourai_tui.tools.agent_groups import SUBAGENT
from kourai_tui.tools.base import AccessClaim, Args, Reply, tool
from kourai_tui.tools.call import Call

_SHOWN_MATCHES = 10
_SHOWN_CHARACTERS = 200
_NOT_FOUND = "No selector gives this value. Copy one whole value from the sample."


class GenerateParser(Args):
    """The arguments of `generate_parser`."""

    sample: str = Field(min_length=1, max_length=200_000)
    fields: dict[str, str] = Field(
        min_length=1, max_length=30, description="Name to one value as it is in the sample"
    )
    kind: Literal["css", "xpath", "regex"] = "css"

    def claim(self) -> AccessClaim:
        return AccessClaim(f"{self.kind}: {', '.join(self.fields)}")


@tool(
    "Gen",
    GenerateParser,
    agents=("techne", SUBAGENT),
    limits="200,000 characters, 30 fields.",
    read_only=True,
)
async def generate_parser(call: Call, args: GenerateParser) -> Reply:
    """Derive selectors that extract fields from a sample, tested against it."""
    answers = await asyncio.to_thread(_derive_all, args)
    found = sum("error" not in answer for answer in answers.values())
    summary = f"{found} of {len(answers)} fields"
    return Reply(json.dumps(answers, ensure_ascii=False), summary, ok=found > 0)


def _derive_all(args: GenerateParser) -> dict[str, dict[str, Any]]:
    """Return the JSON for each field: its selector and what that matches, or an error."""
    from kourai_tui.tools import selector_search

    page = None if args.kind == "regex" else selector_search.parse_html(args.sample)

    def derive(value: str) -> dict[str, Any]:
        if not value:
            return {"error": _NOT_FOUND}
        if page is None:
            selector = selector_search.find_regex(args.sample, value)
        else:
            selector = selector_search.find_in_html(page, value, args.kind)
        if selector is None:
            return {"error": _NOT_FOUND}
        answer: dict[str, Any] = {"selector": selector.expression}
        if selector.attribute:
            answer["attribute"] = selector.attribute
        answer["count"] = len(selector.values)
        answer["matches"] = [text[:_SHOWN_CHARACTERS] for text in selector.values[:_SHOWN_MATCHES]]
        return answer

    return {name: derive(value.strip()) for name, value in args.fields.items()}
