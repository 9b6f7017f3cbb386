"""One round against a monster: what the player is shown, and what they may try."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import alike
from kourai_tui.forge.project import Project
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Splice
from kourai_tui.proof.languages.package import find_package
from kourai_tui.proof.runners.runs import file_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.trial_copy import TrialCopy
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt import suggestions
from kourai_tui.survey.hunt.names import BadStrike, python_file, read_strike
from kourai_tui.survey.hunt.strikes import Arena, Strike
from kourai_tui.survey.hunt.won_test import class_for_test
from kourai_tui.survey.modules import SurveyedTree
from kourai_tui.survey.quarry import line_before_and_after

_TEST_FILE = re.compile(r"(^|/)(test_\w+|\w+_test)\.py$")


class MonsterGone(KouraiError):
    """The monster's code has changed since it was found."""


@dataclass(frozen=True)
class HuntRound:
    """Open one with `open_round`.

    Attributes:
        code: The lines of the monster's file.
        files: The project as it was when the round opened.
        arena: None where strikes cannot be made, and then `why_no_strikes` says why.
    """

    monster: Monster
    project: Project
    code: tuple[str, ...]
    files: SurveyedTree
    arena: Arena | None
    why_no_strikes: str = ""

    @property
    def order(self) -> str:
        """The text of an order to have the monster slain."""
        monster = self.monster
        return (
            f"Add a test for `{monster.function}` in {monster.path} that fails if line "
            f"{monster.line}, `{monster.before}`, is changed to `{monster.after}`."
        )

    async def calls_to_edit(self) -> list[str]:
        """The calls of the tests' that run the monster's line, the shortest first."""
        if not self.arena:
            return []
        return [code.text for code in await suggestions.calls_to_edit(self.arena)]

    async def strike(self, text: str) -> Strike:
        """Run what the player typed on both versions. A `BadStrike` is no miss."""
        if not self.arena:
            raise BadStrike(self.why_no_strikes)
        return await self.arena.strike(read_strike(text, self.arena.module, self.arena.tests))

    async def commit(self) -> str:
        """The short id, date and subject of the commit that wrote the line; empty if none did."""
        ask = self.project.checkout.ask
        line = f"-L{self.monster.line},+1"
        blame = await asyncio.to_thread(ask, "blame", "--porcelain", line, "--", self.monster.path)
        found = re.match(rb"(?!0{40})\w{40,}", blame)
        if not found:
            return ""
        options = ("-1", "--no-show-signature", "--format=%h, %as: %s", found[0].decode())
        return (await asyncio.to_thread(ask, "log", *options)).decode(errors="replace").strip()


async def open_round(
    start: Path, settings: Settings, monster: Monster, copy: str = "hunt"
) -> HuntRound:
    """Prepare a round, in the copy of that name, apart from other work. It raises `MonsterGone`."""
    home = paths.project_dir(paths.project_root(start)) / copy
    project = Project(start, settings, home=home)
    async with project.holding():
        return await asyncio.to_thread(_open, project, monster)


def _open(project: Project, monster: Monster) -> HuntRound:
    with project.guarded():
        project.prepare_store()
        tree = project.snapshot()
    data = project.store.show(tree, monster.path)
    require_monster(monster, data)
    text = data.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n")
    code = tuple(text.expandtabs(4).split("\n"))
    known = frozenset(project.store.paths(tree))
    files = SurveyedTree(project.store, tree)
    test_path = file_for_test(monster, known)
    if not test_path:
        why = "Write a test that does, in your own editor, and press r to try it. Or order one."
        if monster.path.endswith(".py"):
            why = f"A strike needs a test that pytest runs. {why}"
        return HuntRound(monster, project, code, files, None, why)

    package = find_package((project.root / monster.path).parent, project.root)
    trial = Trial(project, TrialCopy(project, apart=project.home), package)
    if not trial.is_confined():
        why = "A strike runs only in the sandbox, which is missing. See `kourai doctor`."
        return HuntRound(monster, project, code, files, None, why)
    tests = python_file(test_path, project.store.show(tree, test_path), known)
    tests = replace(tests, test_class=class_for_test(monster, test_path))
    module = python_file(monster.path, data, known, user=tests.data)
    return HuntRound(monster, project, code, files, Arena(trial, tree, monster, module, tests))


def file_for_test(monster: Monster, known: Collection[str]) -> str:
    """The Python file that a won test goes into; empty if there is none.

    It is that of the first test that runs the line. Where only doctests do, it is the test file
    that is named after the module, or else the nearest.
    """
    if not monster.path.endswith(".py") or not monster.tests:
        return ""
    for path in map(file_of, monster.tests):
        if path.endswith(".py") and roles.role(path) == "test":
            return path
    module = PurePosixPath(monster.path)

    def distance(path: PurePosixPath) -> tuple[bool, int, str]:
        return path.name != f"test_{module.name}", -alike(path.parts, module.parts), str(path)

    files = (PurePosixPath(path) for path in known if _TEST_FILE.search(path))
    return str(min(files, key=distance, default=""))


def require_monster(monster: Monster, data: bytes) -> None:
    """Raise `MonsterGone` unless the fault still fits this content of its file."""
    splice = Splice(monster.start, monster.end, monster.replacement.encode())
    if line_before_and_after(data, splice) != (monster.before, monster.after):
        raise MonsterGone(
            f"{monster.path} has changed since this fault was found. r measures again."
        )
