"""Reads the scripts of a `package.json` as the list of commands that `npm test` would run."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

_STARTS_SCRIPT = re.compile(
    r"(?:npm run(?:-script)?|pnpm(?: run)?|yarn(?: run)?) (?:-s |--silent )?([\w:.-]+)"
)
_SETS_VARIABLES = re.compile(r"""(?:cross-env |env )?((?:\w+=(?:"[^"]*"|'[^']*'|[^\s"'(]*) +)+)""")
# A variable that is written before such a command would not reach all of it.
_COMPOUND = re.compile(r"[;|]|^[({]")
_MOST_DEPTH = 6


@dataclass(frozen=True)
class ScriptStep:
    """One command of a script.

    Attributes:
        scripts: Those through which it is reached, outermost first.
        variables: What is set for it, as a shell writes that before a command: `TZ=UTC `.
    """

    command: str
    scripts: tuple[str, ...]
    variables: str = ""


def scripts_in(manifest: bytes) -> dict[str, str]:
    """The scripts by name; none if the manifest cannot be read."""
    try:
        scripts = json.loads(manifest)["scripts"]
        return {name: str(script) for name, script in scripts.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def steps_of(
    name: str, scripts: Mapping[str, str], within: tuple[str, ...] = ()
) -> Iterator[ScriptStep]:
    """The commands of a script and its hooks. A script that it starts is read in its place."""
    within = (*within, name)
    for part in (f"pre{name}", name, f"post{name}"):
        path = within if part == name else (*within, part)
        for command in filter(None, map(str.strip, scripts.get(part, "").split("&&"))):
            step = ScriptStep(command, path)
            if setting := _SETS_VARIABLES.match(command):
                step = ScriptStep(command[setting.end() :], path, setting[1])
            yield from _followed(step, scripts)


def _followed(step: ScriptStep, scripts: Mapping[str, str]) -> list[ScriptStep]:
    """The steps of the script that this one starts, or else itself."""
    started = _STARTS_SCRIPT.fullmatch(step.command)
    if not (started and started[1] in scripts and len(step.scripts) < _MOST_DEPTH):
        return [step]
    inner = list(steps_of(started[1], scripts, step.scripts))
    if step.variables and any(_COMPOUND.search(each.command) for each in inner):
        return [step]
    return [replace(each, variables=step.variables + each.variables) for each in inner]
