"""Reads the scripts of a `package.json` as the list of commands that `npm test` would run."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

_STARTS_SCRIPT = re.compile(
    r"(?:npm run(?:-script)?|pnpm(?: run)?|yarn(?: run)?) (?:-s |--silent )?([\w:.-]+)"
)
_STARTS_SEVERAL = re.compile(r"(?:run-s|npm-run-all)(?: -s)?((?: \w[\w:.-]*\*?)+)")
_STARTS_MATCHING = re.compile(
    r"""pnpm run (?:--(?:sequential|parallel|silent) )*(["']?)/(\^[\w$:.*|-]+)/\1"""
)
_SETS_VARIABLES = re.compile(r"""(?:cross-env |env )?((?:\w+=(?:"[^"]*"|'[^']*'|[^\s"'(]*) +)+)""")
# A variable that is written before such a command would not reach all of it.
_COMPOUND = re.compile(r"[;|]|^[({]")
LINTER = re.compile(r"(npx )?(\S*lint|standard|xo|prettier|biome)( |$)")
_TYPE_CHECK = re.compile(r"(vue-tsc|tsc|tsgo)( --\w+)* --noEmit( --\w+)*")
_STARTS_A_RUNNER = re.compile(r"\b(vitest|jest|mocha|ava|tape?)\b")
_NO_PLAIN_RUN = re.compile(r"\b((watch|update|bench|cov)\w*|e2e|debug|inspect|ui|browser)\b")
_NODE_OPTIONS = re.compile(r"""(?m)^node-options *= *(["']?)(?P<options>.*?)\1\s*$""")
_TOLD_TO_SCRIPTS = ("name", "version", "config", "engines")
_MOST_DEPTH = 6


@dataclass(frozen=True)
class ScriptStep:
    """One command of a script.

    Attributes:
        scripts: Those through which it is reached, outermost first.
        variables: What is set for it, as a shell writes that before a command: `TZ=UTC `.
        gets_arguments: Whether words added to `npm test` can reach it.
    """

    command: str
    scripts: tuple[str, ...]
    variables: str = ""
    gets_arguments: bool = True

    @property
    def is_lint(self) -> bool:
        """Whether the proof's Lint line runs it."""
        return "lint" in self.scripts or bool(LINTER.match(self.command))

    @property
    def is_type_check(self) -> bool:
        """Whether it only checks the types by `tsconfig.json`, as the proof's Types line does."""
        return bool(_TYPE_CHECK.fullmatch(self.command))


def scripts_in(manifest: bytes) -> dict[str, str]:
    """The scripts by name; none if the manifest cannot be read."""
    try:
        scripts = json.loads(manifest)["scripts"]
        return {name: str(script) for name, script in scripts.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def script_for_tests(scripts: Mapping[str, str]) -> str:
    """The name of the script that runs the tests: `test`, or else the only one like it."""
    if "no test specified" not in scripts.get("test", "no test specified"):
        return "test"
    others = [name for name in scripts if re.match(r"tests?[:_-]|(unit|tests)$", name)]
    others = [name for name in others if not _NO_PLAIN_RUN.search(f"{name} {scripts[name]}")]
    runs_tests = [name for name in others if _STARTS_A_RUNNER.search(scripts[name])]
    return runs_tests[0] if len(runs_tests) == 1 else "test"


def variables_of_npm(manifest: bytes) -> dict[str, str]:
    """What npm tells a test script about its package, such as `npm_package_version`."""
    try:
        package = json.loads(manifest)
        told = {key: package[key] for key in _TOLD_TO_SCRIPTS if key in package}
    except (ValueError, TypeError):
        return {}
    return {"npm_lifecycle_event": "test", **dict(_flattened("npm_package", told))}


def node_options_in(npmrc: bytes) -> str:
    """Those that npm gives to every script; empty where only npm can fill in their variables."""
    found = _NODE_OPTIONS.search(npmrc.decode("utf-8-sig", errors="replace"))
    return found["options"] if found and "${" not in found["options"] else ""


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}_{key}", inner)
    elif "=" not in name:
        yield name, value if isinstance(value, str) else json.dumps(value)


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
            yield from followed(step, scripts)


def followed(step: ScriptStep, scripts: Mapping[str, str]) -> list[ScriptStep]:
    """The steps of the scripts that this one starts, or else itself."""
    starting, _, arguments = step.command.partition(" -- ")
    started = [name for name in _started_by(starting, scripts) if name not in step.scripts]
    if not started or len(step.scripts) >= _MOST_DEPTH:
        return [step]
    inner = [each for name in started for each in steps_of(name, scripts, step.scripts)]
    if step.variables and any(_COMPOUND.search(each.command) for each in inner):
        return [step]
    if arguments:
        if len(inner) != 1 or not step.command.startswith("npm run"):
            return [step]
        # The words after its `--` have taken the place of any that could be added.
        inner = [replace(inner[0], command=f"{inner[0].command} {arguments}", gets_arguments=False)]
    if not step.command.startswith("npm run"):  # pnpm would pass npm's `--` on to the runner
        inner = [replace(each, gets_arguments=False) for each in inner]
    return [replace(each, variables=step.variables + each.variables) for each in inner]


def _started_by(command: str, scripts: Mapping[str, str]) -> list[str]:
    """The scripts that a command runs; none if it does anything else."""
    if matching := _STARTS_MATCHING.fullmatch(command):
        with contextlib.suppress(re.error):
            return [name for name in scripts if re.search(matching[2], name)]
    found = _STARTS_SCRIPT.fullmatch(command) or _STARTS_SEVERAL.fullmatch(command)
    words = found[1].split() if found else []
    patterns = [re.escape(word).replace(r"\*", "[^:]*") for word in words]
    matches = [[name for name in scripts if re.fullmatch(each, name)] for each in patterns]
    return [name for names in matches for name in names] if all(matches) else []
