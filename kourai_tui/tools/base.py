"""What a tool is: its arguments, what it claims from the gate, and what its handler is given."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict

from kourai_tui.core.errors import KouraiError
from kourai_tui.providers.base import ToolSpec
from kourai_tui.state.settings import Settings

if TYPE_CHECKING:
    from kourai_tui.tools.call import Call


class ToolError(KouraiError):
    """A failure that goes back to the model. The message says how to do better."""


@dataclass(frozen=True)
class AccessClaim:
    """What a call would touch, for the gate to judge.

    Attributes:
        subject: What rules match and the user sees: a path, a command, a URL, `exec:prod-1`.
        reads: A path in the forge that it reads.
        writes: A path in the forge that it changes.
        command: A shell command that it runs on this machine.
        unsandboxed: The command asks to leave the sandbox.
        outside: It reaches beyond the forge, so the mode decides unless a rule does.
        configured: The user set up this outside service, so only `strict` holds it back.
        host: The host and port that it contacts; `web.allow_hosts` makes that configured.
        follow: False where a final symlink is itself the target.
        detail: More for the user to see in a question.
        always: The glob that "always" would allow. By default, exactly the subject.
        elsewhere: A shell command that it runs on another machine. The floor holds there too.
        also_ruled_as: Another tool, whose deny and ask rules bind this call as well.
    """

    subject: str = ""
    reads: str = ""
    writes: str = ""
    command: str = ""
    unsandboxed: bool = False
    outside: bool = False
    configured: bool = False
    host: tuple[str, int] | None = None
    follow: bool = True
    detail: str = ""
    always: str = ""
    elsewhere: str = ""
    also_ruled_as: str = ""


def _drop_class_docstring(schema: dict[str, Any]) -> None:
    """Pydantic would send the docstring of an arguments class to the model with every request."""
    schema.pop("description", None)


class Args(BaseModel):
    """A tool's arguments. A subclass that touches anything says so in `claim`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, json_schema_extra=_drop_class_docstring
    )

    def claim(self) -> AccessClaim:
        first = next(iter(self.model_dump().values()), "")
        return AccessClaim(str(first) if first and isinstance(first, str | int) else "")


@dataclass(frozen=True)
class Reply:
    """`text` is for the model; `summary` and `diff` are for the user."""

    text: str
    summary: str = ""
    ok: bool = True
    diff: str = ""


A = TypeVar("A", bound=Args)
Handler = Callable[["Call", A], Awaitable[Reply]]


@dataclass(frozen=True, eq=False)
class Tool:
    """`limits` is for the manual. `missing` says what the tool lacks under given settings."""

    name: str
    category: str
    description: str
    args: type[Args]
    handler: Handler[Any]
    limits: str = ""
    read_only: bool = False
    missing: Callable[[Settings], str] = lambda _: ""
    schema: Mapping[str, Any] | None = None

    @functools.cached_property
    def spec(self) -> ToolSpec:
        if self.schema is not None:
            return ToolSpec(self.name, self.description, self.schema)
        schema = self.args.model_json_schema()
        return ToolSpec(self.name, self.description, _lean(schema, schema.get("$defs", {})))


def tool(
    category: str,
    args: type[A],
    *,
    limits: str,
    read_only: bool = False,
    missing: Callable[[Settings], str] = lambda _: "",
) -> Callable[[Handler[A]], Tool]:
    """Make a tool of a handler. Its name and docstring are what the model reads."""

    def make(handler: Handler[A]) -> Tool:
        description = " ".join((handler.__doc__ or "").split())
        return Tool(
            handler.__name__, category, description, args, handler, limits, read_only, missing
        )

    return make


def _lean(node: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """The schema without what only costs tokens. Pydantic still enforces the bounds."""
    if "anyOf" in node:
        node = {**next(o for o in node["anyOf"] if o.get("type") != "null"), **node}
    if "$ref" in node:
        node = {**definitions[node["$ref"].rpartition("/")[2]], **node}
    lean = {k: node[k] for k in ("type", "description", "enum", "default") if node.get(k)}
    if "properties" in node:
        lean["properties"] = {k: _lean(v, definitions) for k, v in node["properties"].items()}
    if "required" in node:
        lean["required"] = node["required"]
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            lean[key] = _lean(node[key], definitions)
    return lean
