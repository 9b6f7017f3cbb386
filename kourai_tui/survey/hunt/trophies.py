"""Keeps the tests that were won as one proven result, in a forge of their own."""

import asyncio
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import count
from kourai_tui.events import CommitMessage, Result
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import FILE, Entry, Store
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.experiments import plan_for
from kourai_tui.proof.headline import headline
from kourai_tui.proof.languages.package import find_package
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.linters.ruff_program import Ruff
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.prove import prove
from kourai_tui.proof.runners.failures import last_error
from kourai_tui.proof.shape import source_of
from kourai_tui.proof.trial import Trial
from kourai_tui.state.surveys import Monster, SurveyFiles
from kourai_tui.survey import quarry
from kourai_tui.survey.hunt import cleanliness
from kourai_tui.survey.hunt.names import python_file
from kourai_tui.survey.hunt.round import HuntRound
from kourai_tui.survey.hunt.strikes import Strike
from kourai_tui.survey.hunt.wins import Win, Wins
from kourai_tui.survey.hunt.won_test import WonTest, with_test, wrapped
from kourai_tui.survey.surveyor import HUNT_FORGE

_ORDER = "Tests won in the Hunt"


class TestDidNotHold(KouraiError):
    """As a test, the strike does not tell the two versions apart, or is not clean."""

    __test__ = False


@dataclass(frozen=True)
class Haul:
    """What came of some wins.

    Attributes:
        result: Holds their tests with the earlier ones; None if it stayed as it was.
        refused: Why a win's test was not kept, by the id of its monster.
        bystanders: How many other monsters their tests catch too.
    """

    result: Result | None
    refused: Mapping[str, str]
    bystanders: int


def draft(hunt: HuntRound, strike: Strike) -> str:
    """The text of the test that a hit would become."""
    assert hunt.arena
    return with_test(hunt.arena.tests, hunt.monster, strike).code


async def keep(project: Project, standing: Sequence[Monster] = ()) -> Haul:
    """Add the stored wins to the hunt's waiting result, and prove that once.

    Each test is first run on the true and on the faulty code. It also fells those of the
    `standing` monsters of its function that it catches. A win stays stored if this is cut short.
    A result that the user's edits made stale is proven again.
    """
    stored = Wins(project.root)
    forge = project.forge(HUNT_FORGE)
    refused = {}
    struck: list[str] = []
    result = None
    async with forge.holding():
        wins = await asyncio.to_thread(stored.all)
        if conflicts := await asyncio.to_thread(forge.sync):
            raise forge.conflict(conflicts)
        is_first = not forge.waiting
        trial = await asyncio.to_thread(Trial.in_forge, forge)
        measurements = Measurements(trial, forge.state.base, lambda event: None)
        tip = forge.state.tip
        try:
            for win in wins:
                try:
                    tip, felled = await _with_win(forge, trial, tip, win, standing)
                    struck += felled
                except TestDidNotHold as error:
                    subject = f"The test for {win.monster.function} was not kept."
                    refused[win.monster.id] = f"{subject} {error}"
            is_stale = await asyncio.to_thread(lambda: forge.is_stale)
            if struck or is_stale:
                result = await _proven(project, measurements, tip)
                await asyncio.to_thread(_leave_waiting, forge, tip, result, struck, is_first)
        finally:
            await measurements.close()
        await asyncio.to_thread(stored.remove, wins)
    return Haul(result, refused, len(set(struck).difference(win.monster.id for win in wins)))


async def _with_win(
    forge: Forge, main: Trial, before: str, win: Win, standing: Sequence[Monster]
) -> tuple[str, list[str]]:
    """The tree that has the win's test too, and the ids of the monsters that the test catches."""
    project = forge.project
    package = find_package((project.root / win.monster.path).parent, project.root)
    trial = await asyncio.to_thread(main.of, package)
    faulty = await asyncio.to_thread(_faulty_versions, project.store, before, win, standing)
    test, tip = await _written(forge, trial, before, win)
    tip, finding = await cleanliness.checked(trial, before, tip, win.test_path)
    if finding:  # it would leave all the other won tests unproven
        said = f"{finding.message.rstrip('.')} ({finding.code})"
        raise TestDidNotHold(f"Try a call that your own checks allow. They say: {said}.")
    plan = plan_for([test.id])
    on_true = await trial.run(tip, plan)
    if on_true.status(test.id) != "passed":
        why = on_true.problem or last_error(on_true.details.get(on_true.holder(test.id) or "", ""))
        raise TestDidNotHold(f"As a test, that does not pass on the true code: {why}")
    experiment = dataclasses.replace(plan.capped(on_true), ends_early=True)
    felled = []
    for monster_id, entry in faulty.items():
        tree = await asyncio.to_thread(project.store.tree_with, tip, {win.monster.path: entry})
        if (await trial.run(tree, experiment)).status(test.id) != "passed":
            felled.append(monster_id)
        elif monster_id == win.monster.id:
            raise TestDidNotHold("As a test, that passes on the faulty code too. Try another call.")
    return tip, felled


def _faulty_versions(
    store: Store, tree: str, win: Win, standing: Sequence[Monster]
) -> dict[str, Entry]:
    """The module with the win's fault in it, and with each other fault of the same function."""
    monster = win.monster
    data = store.show(tree, monster.path)
    source = source_of(monster.path, data)
    now = quarry.faults_in(source, monster.function) if source else {}
    if monster.id not in now:
        raise TestDidNotHold(f"Its line in {monster.path} has changed since.")
    ids = [each.id for each in (monster, *standing) if each.id in now]
    return {each: Entry(FILE, store.write(now[each].planted_in(data))) for each in ids}


async def _written(forge: Forge, trial: Trial, before: str, win: Win) -> tuple[WonTest, str]:
    """The new test, and the tree that has it. The forge's folder is left as it was."""
    await asyncio.to_thread(forge.folder.checkout, before)
    file = forge.folder.path / win.test_path
    try:
        tests = python_file(win.test_path, file.read_bytes(), ())
        test = with_test(tests, win.monster, win.strike)
        ruff = Ruff(forge.folder.path, trial.python)
        file.write_bytes(await asyncio.to_thread(wrapped, ruff, tests, test.data))
        await find_linter(trial).tidy(forge)
        return test, await asyncio.to_thread(forge.snapshot)
    except (FileNotFoundError, SyntaxError) as error:
        raise TestDidNotHold(f"{win.test_path} can no longer be read: {error}") from None
    finally:
        await asyncio.to_thread(forge.folder.checkout, forge.state.tip)


async def _proven(project: Project, measurements: Measurements, tip: str) -> Result:
    base = measurements.base
    bar = Bar("tests", catches_a_fault=True)
    proof = await prove(project, base, tip, bar, measurements=measurements)
    diffs = await asyncio.to_thread(project.diff, base, tip)
    files = tuple(diff.path for diff in diffs)
    subject = f"Add {count(len(proof.new_tests), 'test')} for faults that the suite missed"
    return Result(
        proof.verdict,
        headline(proof),
        files,
        proof=proof,
        commits=(CommitMessage(subject, files),),
        added=sum(diff.added for diff in diffs),
        removed=sum(diff.removed for diff in diffs),
    )


def _leave_waiting(
    forge: Forge, tip: str, result: Result, struck: Collection[str], is_first: bool
) -> None:
    forge.begin("tests", (_ORDER,))
    forge.folder.checkout(tip)
    forge.finish(tip, result)
    SurveyFiles(forge.project.root).change_dismissals(
        lambda old: dataclasses.replace(old, struck=(*(() if is_first else old.struck), *struck))
    )
