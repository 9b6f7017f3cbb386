"""Checks a model's tool arguments. Nothing is repaired; an error names the true cause."""

import json

from pydantic import ValidationError

from kourai_tui.tools.base import Args, Tool, ToolError


def parse(tool: Tool, text: str) -> Args:
    try:
        data = json.loads(text.strip() or "{}")
        json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        if error.pos >= len(text.strip()) or error.msg.startswith("Unterminated"):
            raise ToolError(
                "The arguments are not valid JSON: they end early, as when the output limit cuts "
                "a reply off. Nothing was run. Send it again, in smaller pieces if it is long."
            ) from None
        near = text.strip()[max(0, error.pos - 30) : error.pos + 30]
        raise ToolError(
            f"The arguments are not valid JSON: {error.msg}, near {near!r}. Nothing was run."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}. Nothing was run.") from None
    if not isinstance(data, dict):
        raise ToolError(f"The arguments must be one JSON object. {_usage(tool)}")
    if tool.schema is None:
        # Models often send null for an argument that they mean to leave out.
        data = {name: value for name, value in data.items() if value is not None}
    try:
        return tool.args.model_validate(data)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise ToolError(
            f"Bad arguments ({'; '.join(faults)}). Nothing was run. {_usage(tool)}"
        ) from None


def _usage(tool: Tool) -> str:
    schema = tool.spec.schema
    names = (n + "?" * (n not in schema.get("required", ())) for n in schema.get("properties", ()))
    return f"{tool.name} takes {{{', '.join(names)}}}."
