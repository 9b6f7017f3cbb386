"""Checks a model's tool arguments. Nothing is repaired; an error names the true cause."""

import json

from pydantic import ValidationError

from kourai_tui.tools.base import Args, Tool, ToolError

_QUOTED_AROUND_ERROR = 30
_MAX_FAULTS_SHOWN = 5


def parse(tool: Tool, text: str) -> Args:
    """Return the validated arguments, or raise a `ToolError` that says what is wrong with them."""
    data = _load_json(text.strip())
    if not isinstance(data, dict):
        raise ToolError(f"The arguments must be one JSON object. {_usage(tool)}")
    if tool.schema is None:
        # Models often send null for an argument that they mean to leave out.
        data = {name: value for name, value in data.items() if value is not None}
    try:
        return tool.args.model_validate(data)
    except ValidationError as error:
        faults = _describe_faults(error)
        raise ToolError(f"Bad arguments ({faults}). Nothing was run. {_usage(tool)}") from None


def _load_json(text: str) -> object:
    try:
        data = json.loads(text or "{}")
        # This raises on a lone surrogate, which JSON can spell but no file or request can hold.
        json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise ToolError(
                "The arguments are not valid JSON: they end early, as when the output limit cuts "
                "a reply off. Nothing was run. Send it again, in smaller pieces if it is long."
            ) from None
        start = max(0, error.pos - _QUOTED_AROUND_ERROR)
        near = text[start : error.pos + _QUOTED_AROUND_ERROR]
        raise ToolError(
            f"The arguments are not valid JSON: {error.msg}, near {near!r}. Nothing was run."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}. Nothing was run.") from None
    return data


def _describe_faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors()[:_MAX_FAULTS_SHOWN]:
        location = ".".join(map(str, fault["loc"]))
        faults.append(f"{location}: {fault['msg']}")
    return "; ".join(faults)


def _usage(tool: Tool) -> str:
    """Return a line such as `glob takes {glob, path?}.`"""
    schema = tool.spec.schema
    required = schema.get("required", ())
    names = [name if name in required else f"{name}?" for name in schema.get("properties", ())]
    return f"{tool.name} takes {{{', '.join(names)}}}."
