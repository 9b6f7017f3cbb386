"""Scenes as data, and a player that steps through one."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.bundled import ASSETS
from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.script import (
    Condition,
    Facts,
    ScriptError,
    ScriptLine,
    hold,
    parse_conditions,
    parse_speech,
    read_toml,
)

KINDS = ("arrival", "jealousy", "mediation", "bond", "forge", "coaching", "confession", "oath")
_EFFECT = re.compile(r"listened|warm|later|friends|chose\.\w+")


@dataclass(frozen=True)
class SceneOption:
    text: str
    effects: tuple[str, ...]
    body: tuple[Node, ...]


@dataclass(frozen=True)
class SceneMenu:
    options: tuple[SceneOption, ...]


@dataclass(frozen=True)
class Branch:
    conditions: tuple[Condition, ...]
    body: tuple[Node, ...]


@dataclass(frozen=True)
class Effect:
    name: str


Node = ScriptLine | SceneMenu | Branch | Effect


@dataclass(frozen=True)
class Scene:
    """`at` is an affinity, or for Hephaestus a number of orders. `after` names an earlier scene."""

    id: str
    title: str
    who: str
    kind: str
    memory: str
    script: str
    at: float = 0.0
    after: str = ""

    @functools.cached_property
    def body(self) -> tuple[Node, ...]:
        rows = [row.rstrip() for row in self.script.splitlines() if row.strip()]
        return _parse(rows, f"The scene {self.id}")


@dataclass(frozen=True)
class SceneStep:
    """A line to show. With `choices`, the player must pick one to go on."""

    line: SpokenLine
    choices: tuple[str, ...] = ()


@functools.cache
def catalogue(folder: Path = ASSETS / "scenes") -> Mapping[str, Scene]:
    found = {}
    for path in sorted(folder.glob("*.toml")):
        for name, table in read_toml(path).items():
            where = f"{path.name}, {name}"
            try:
                found[name] = Scene(id=name, **table)
            except TypeError:
                raise ScriptError(
                    f"{where}: a scene has a title, who, kind, memory and script, "
                    "and may have `at` and `after`."
                ) from None
            if found[name].kind not in KINDS:
                raise ScriptError(f"{where}: kind must be one of {', '.join(KINDS)}.")
    return found


def _parse(rows: list[str], where: str) -> tuple[Node, ...]:
    groups: list[tuple[str, list[str]]] = []
    for row in rows:
        if row.startswith("  ") and groups and groups[-1][0][0] in "*?":
            groups[-1][1].append(row[2:])
        else:
            groups.append((row, []))
    nodes: list[Node] = []
    for head, inner in groups:
        if head.startswith("* "):
            text, _, effects = head[2:].partition(" => ")
            option = SceneOption(text, _effects(effects, where), _parse(inner, where))
            last = nodes[-1] if nodes else None
            if isinstance(last, SceneMenu):
                nodes[-1] = SceneMenu((*last.options, option))
            elif isinstance(last, ScriptLine) and not last.conditions:
                nodes.append(SceneMenu((option,)))
            else:
                raise ScriptError(f"{where}: `{text}` must follow a line that is always said.")
        elif head.startswith("? "):
            nodes.append(Branch(parse_conditions(head[2:], where), _parse(inner, where)))
        elif head.startswith("=> "):
            nodes += map(Effect, _effects(head[3:], where))
        else:
            nodes.append(parse_speech(head, where))
    return tuple(nodes)


def _effects(text: str, where: str) -> tuple[str, ...]:
    for word in text.split():
        if not _EFFECT.fullmatch(word):
            raise ScriptError(f"{where}: `{word}` is not an effect.")
    return tuple(text.split())


class ScenePlay:
    """One playing of a scene. It only collects effects; `Game.finish` applies them.

    Show `step`, then call `advance`, until `step` is None.
    """

    def __init__(self, scene: Scene, facts: Facts, replay: bool = False) -> None:
        self.scene = scene
        self.replay = replay
        self.effects: list[str] = []
        self.step: SceneStep | None = None
        self._facts = {**facts, "listened": 0}
        self._ahead = list(scene.body)
        self._menu: SceneMenu | None = None
        self.advance()

    def advance(self, choice: int | None = None) -> SceneStep | None:
        """Go on. `choice` counts from 0, and is needed where the step has choices."""
        if self._menu:
            if choice is None or not 0 <= choice < len(self._menu.options):
                raise ValueError(f"Choose from 0 to {len(self._menu.options) - 1}.")
            option = self._menu.options[choice]
            self._ahead[:0] = [*map(Effect, option.effects), *option.body]
        self.step = self._menu = None
        while self._ahead and self.step is None:
            node = self._ahead.pop(0)
            if isinstance(node, Effect):
                self.effects.append(node.name)
                self._facts[node.name] = self.effects.count(node.name)
            elif isinstance(node, Branch) and hold(node.conditions, self._facts):
                self._ahead[:0] = node.body
            elif isinstance(node, ScriptLine) and hold(node.conditions, self._facts):
                if self._ahead and isinstance(following := self._ahead[0], SceneMenu):
                    self._menu = following
                    del self._ahead[0]
                options = self._menu.options if self._menu else ()
                self.step = SceneStep(
                    node.say(self._facts), tuple(option.text for option in options)
                )
        return self.step
