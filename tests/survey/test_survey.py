"""The measurements behind the Shield and the Hunt, on a real project with real pytest."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.runners.runs import Caps
from kourai_tui.proof.shape import source_of
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings
from kourai_tui.survey import quarry
from kourai_tui.survey.hunt import trophies
from kourai_tui.survey.hunt.leads import Lead, scout
from kourai_tui.survey.hunt.names import BadStrike, read_strike
from kourai_tui.survey.hunt.round import MonsterGone, open_round
from kourai_tui.survey.hunt.wins import Win, Wins
from kourai_tui.survey.surveyor import HUNT_FORGE, Surveyor
from tests.support.repos import fingerprint, make_repo, make_venv, write

pytestmark = pytest.mark.slow

POST = "src/shop/post.py"
TESTS = "tests/test_post.py"
CHECKS = """\
from shop.post import is_free


def test_free():
    assert is_free(70)
    assert not is_free(10)
"""
EDGE = "\n\ndef test_edge():\n    assert is_free(50)\n"
FILES = {
    ".gitignore": ".venv/\n",
    "pyproject.toml": '[project]\nname = "shop"\n',
    "src/shop/__init__.py": "",
    POST: "def is_free(total):\n    return total >= 50\n",
    "src/shop/idle.py": "def idle(a):\n    a += 1\n    a *= 2\n    return a\n",
    TESTS: CHECKS,
}


@pytest.fixture
def root(tmp_path):
    root = make_repo(tmp_path / "shop", FILES)
    make_venv(root, editable=root / "src")
    return root


def metals(shield):
    return {panel.path.rpartition("/")[2]: panel.metal for panel in shield.panels}


async def test_a_panel_is_reforged_by_measurement_alone_and_earns_once(root, monkeypatch):
    surveyor = Surveyor(root, Settings())
    assert metals(surveyor.look())["post.py"] == "unmeasured"
    before = fingerprint(root)
    shield = await surveyor.measure()
    assert fingerprint(root) == before
    assert metals(shield) == {"idle.py": "clay", "post.py": "silver"}
    assert {each.after for each in shield.monsters} == {"return total > 50", "return total >= 51"}
    assert {(each.maiden, each.kind) for each in shield.labours} == {
        ("dokimasia", "faults"),
        ("dokimasia", "untested"),
        ("mneme", "undocumented"),
    }
    assert not shield.gains

    write(root, {TESTS: CHECKS + EDGE})
    assert metals(surveyor.look()) == {"idle.py": "clay", "post.py": "changed"}
    shield = await surveyor.measure()
    assert metals(shield)["post.py"] == "gold"
    assert sorted(gain.kind for gain in shield.gains) == ["labour", "reforged", "slain", "slain"]
    assert "idle.py" in shield.next_step

    for text in (CHECKS, CHECKS + EDGE):
        write(root, {TESTS: text})
        assert (await surveyor.measure()).gains == shield.gains

    monkeypatch.setattr(Trial, "run", None)
    write(root, {"README.md": "Only the docs changed.\n"})
    assert metals(await surveyor.measure())["post.py"] == "gold"


async def test_a_hit_becomes_a_proven_test_that_waits_in_a_forge_of_its_own(root):
    loading = "import time\n\nwhile time.process_time() < 1:\n    pass\nLIMIT = 50\n"
    write(root, {"tests/heavy.py": loading})
    surveyor = Surveyor(root, Settings())
    monster, other = (await surveyor.measure()).monsters
    before = fingerprint(root)
    hunt = await open_round(root, Settings(), monster)
    assert await hunt.calls_to_edit() == ["is_free(70)", "is_free(10)"]
    assert not (await hunt.strike("is_free(70)")).is_hit
    for slip, said in [("is_fre(1)", "Did you mean `is_free`"), ("is_free()", "TypeError")]:
        with pytest.raises(BadStrike, match=said):
            await hunt.strike(slip)
    with pytest.raises(BadStrike, match="another way each time"):
        await hunt.strike("random.random(), is_free(50)")
    for with_address in ("is_free(70), repr(object())", "(lambda: is_free(70) and {}[object()])()"):
        assert not (await hunt.strike(with_address)).is_hit
    nested = await hunt.strike("[object(), {'free': is_free(50)}]")
    assert (nested.true, nested.faulty) == ("it[1]['free'] is True", "it[1]['free'] is False")
    assert (await hunt.strike("import heavy; is_free(heavy.LIMIT)")).is_hit
    named = await hunt.strike("str if is_free(50) else bytes")
    assert trophies.draft(hunt, named).endswith("else bytes) is str")
    in_the_copy = await hunt.strike("pathlib.Path.cwd() / str(is_free(50))")
    assert in_the_copy.facet.view == "{}.name"

    assert await scout(hunt) == Lead(("is_free(70)", "is_free(10)"), "is_free(50)", "is_free(...)")
    strike = await hunt.strike("is_free(50)")
    assert (strike.true, strike.faulty) == ("True", "False")
    project = Project(root)
    won = "def test_is_free_with_50():\n    assert is_free(50) is True"
    assert trophies.draft(hunt, strike) == won
    Wins(root).add(Win(monster, strike, TESTS))
    haul = await trophies.keep(project, [monster, other])
    assert (haul.result.verdict, haul.result.files, haul.bystanders) == ("proven", (TESTS,), 1)
    assert fingerprint(root) == before
    assert not surveyor.look().monsters and not Wins(root).all()

    project.forge(HUNT_FORGE).discard()
    surveyor.dismiss_monster(other.id)
    assert surveyor.look().monsters == (monster,)
    write(root, {POST: "# More.\n" + FILES[POST]})
    with pytest.raises(MonsterGone):
        await open_round(root, Settings(), monster)


@pytest.fixture
def planted(monkeypatch):
    """The faulty line of each fault that is tried."""
    lines = []
    catcher_of = quarry.catcher_of

    def noting(fault, traced):
        lines.append(fault.monster.after)
        return catcher_of(fault, traced)

    monkeypatch.setattr(quarry, "catcher_of", noting)
    return lines


async def test_a_fault_is_tried_again_only_if_the_tests_that_decided_it_changed(root, planted):
    surveyor = Surveyor(root, Settings())
    survivors = {each.after for each in (await surveyor.measure()).monsters}
    assert set(planted) == {*survivors, "return None"}

    async def tried_after(files):
        planted.clear()
        write(root, files)
        await surveyor.measure()
        return set(planted)

    assert await tried_after({POST: f'"""Postage."""\n{FILES[POST]}'}) == set()
    assert await tried_after({TESTS: f"import os\n{CHECKS}{EDGE}"}) == survivors
    gutted = CHECKS + EDGE.replace("assert ", "")
    assert await tried_after({TESTS: gutted}) == survivors
    assert {each.after for each in surveyor.look().monsters} == survivors


async def test_once_no_monster_is_left_further_faults_are_tried_on_request(
    root, planted, monkeypatch
):
    monkeypatch.setattr(quarry, "sample_size", lambda *sizes: 1)
    surveyor = Surveyor(root, Settings())
    for monster in (await surveyor.measure(deeper=True)).monsters:
        surveyor.dismiss_monster(monster.id)
    shield = await surveyor.measure()
    assert len(planted) == 1 and not shield.monsters
    assert "to try 2 more faults" in shield.next_step

    shield = await surveyor.measure(deeper=True)
    assert len(planted) == len(set(planted)) == 3
    assert shield.monsters and shield.is_measured and not shield.gains

    write(root, {POST: f'"""Postage."""\n{FILES[POST]}'})
    later = await surveyor.measure()
    assert [each.id for each in later.monsters] == [each.id for each in shield.monsters]


async def test_a_measurement_that_was_cut_short_goes_on_where_it_was(root, planted):
    def stop_at_the_third(doing, shield):
        if "fault 3 of" in doing:
            raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await Surveyor(root, Settings()).measure(stop_at_the_third)
    assert len((await Surveyor(root, Settings()).measure()).monsters) == 2
    assert len(planted) == len(set(planted)) == 3


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
async def test_a_fault_that_leaves_a_test_waiting_is_caught_without_the_time_limit(
    root, monkeypatch
):
    monkeypatch.setattr(Caps, "idle_seconds", 0.5)
    monkeypatch.setattr(Caps, "wall_seconds", 3600)
    waits = "from threading import Event\nfrom shop.post import ring\n\n\ndef test_ring():\n"
    waits += "    bell = Event()\n    ring(bell)\n    bell.wait()\n"
    write(root, {POST: "def ring(bell):\n    bell.set()\n", TESTS: waits})
    shield = await Surveyor(root, Settings(test_timeout=3600)).measure()
    assert metals(shield)["post.py"] == "gold"


@pytest.mark.thorough
async def test_an_endless_loop_gets_time_by_the_tests_that_run_it_not_by_the_suite(
    root, monkeypatch
):
    allowed = []
    noticing = quarry.noticing

    def noting(experiments, fault, plan):
        if b"pass" in fault.data:
            allowed.append(experiments.after.seconds)
        return noticing(experiments, fault, plan)

    monkeypatch.setattr(quarry, "noticing", noting)
    checks = "import time\nfrom shop.post import empty\n\n\ndef test_empty():\n    empty([1])\n"
    checks += "".join(f"\n\ndef test_{name}():\n    time.sleep(1.5)\n" for name in "abcd")
    write(root, {POST: "def empty(items):\n    while items:\n        items.pop()\n", TESTS: checks})
    shield = await Surveyor(root, Settings()).measure()
    assert "pass" not in {each.after for each in shield.monsters}
    whole, alone = allowed
    assert alone < whole - 3


async def test_a_labour_that_needs_no_faults_is_paid_before_they_are_tried(root, monkeypatch):
    write(root, {POST: FILES[POST].replace("50", "50  # TODO: ask the shop")})
    surveyor = Surveyor(root, Settings())
    assert "todo" in {each.kind for each in (await surveyor.measure()).labours}
    write(root, {POST: FILES[POST].replace("50", "40")})
    monkeypatch.setattr(quarry, "catcher_of", None)
    with pytest.raises(TypeError):
        await surveyor.measure()
    shield = surveyor.look()
    assert [gain.detail for gain in shield.gains] == ["todo"]
    assert "todo" not in {each.kind for each in shield.labours}


async def test_a_win_outlasts_quitting_and_an_edit_elsewhere_in_its_module(root, monkeypatch):
    monster = (await Surveyor(root, Settings()).measure()).monsters[0]
    strike = await (await open_round(root, Settings(), monster)).strike("is_free(50)")
    Wins(root).add(Win(monster, strike, TESTS))

    async def quit_meanwhile(*args, **options):
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(trophies, "prove", quit_meanwhile)
        await trophies.keep(Project(root))
    write(root, {POST: "LIMIT = 3\n" + FILES[POST]})
    haul = await trophies.keep(Project(root))
    assert haul.result.proof.new_tests == (f"{TESTS}::test_is_free_with_50",)
    write(root, {POST: FILES[POST]})
    again = (await trophies.keep(Project(root))).result
    assert again.verdict == "proven" and again.proof.base != haul.result.proof.base


async def test_a_won_test_is_proven_though_it_never_names_the_function_that_it_checks(root):
    code = "def note():\n    return None\n\n\ndef is_free(total):\n    return total >= 50\n"
    code += "\n\nRULES = [is_free]\n"
    checks = "from shop.post import RULES\n\n\ndef test_free():\n    assert RULES[0](70)\n"
    write(root, {POST: code, TESTS: checks})
    monster = (await Surveyor(root, Settings()).measure()).monsters[0]
    strike = await (await open_round(root, Settings(), monster)).strike("note(); RULES[0](50)")
    Wins(root).add(Win(monster, strike, TESTS))
    result = (await trophies.keep(Project(root))).result
    assert (result.verdict, result.proof.faults_caught) == ("proven", 0)


async def test_a_win_that_the_projects_checks_reject_is_refused_and_spoils_no_other(root):
    write(root, {"ruff.toml": 'lint.select = ["T201"]\n'})
    settings = Settings(
        type_command="! grep -Hn 50.0 tests/*.py | sed 's/: .*/: error: no float/' | grep ."
    )
    first, second = (await Surveyor(root, settings).measure()).monsters
    hunt = await open_round(root, settings, first)
    for text, said in [("print(); is_free(50)", "T201"), ("is_free(50.0)", "no float")]:
        Wins(root).add(Win(first, await hunt.strike(text), TESTS))
        haul = await trophies.keep(Project(root, settings))
        assert not haul.result and said in haul.refused[first.id]
    Wins(root).add(Win(first, await hunt.strike("is_free(50.0)"), TESTS))
    Wins(root).add(Win(second, await hunt.strike("is_free(50)"), TESTS))
    haul = await trophies.keep(Project(root, settings))
    assert haul.result.verdict == "proven" and len(haul.result.proof.new_tests) == 1


@pytest.mark.thorough
async def test_a_type_error_is_excused_in_a_file_that_excuses_its_own(root):
    checks = (
        CHECKS.replace("free():", "free() -> None:")
        + "    is_free(9.5)  # type: ignore[arg-type]\n"
    )
    write(root, {POST: FILES[POST].replace("total)", "total: int)"), TESTS: checks})
    settings = Settings(type_command=f"{sys.executable} -m mypy --cache-dir=/dev/null src tests")
    monster = (await Surveyor(root, settings).measure()).monsters[0]
    strike = await (await open_round(root, settings, monster)).strike("is_free(50.0)")
    Wins(root).add(Win(monster, strike, TESTS))
    project = Project(root, settings)
    assert (await trophies.keep(project)).result.verdict == "proven"
    kept = project.store.show(project.forge(HUNT_FORGE).state.tip, TESTS)
    assert kept.endswith(b"    assert is_free(50.0) is True  # type: ignore[arg-type]\n")


FEE = """\
import time


def fee(weight: int, rush=False):
    started = time.time()
    price = max(
        weight,
        2,
    )
    if price > 9:
        time.sleep(weight - 10)
    return min(price, 10) if rush else 5
"""


async def round_against(root, after):
    write(root, {POST: FEE})
    source = source_of(POST, FEE.encode())
    [monster] = [each for each in quarry.faults_in(source, "fee").values() if each.after == after]
    return await open_round(root, Settings(), replace(monster, tests=(f"{TESTS}::test_free",)))


async def test_a_miss_that_makes_a_difference_inside_is_a_graze(root):
    write(root, {TESTS: "def test_free(): ...\n"})
    hunt = await round_against(root, "3,")
    assert (await hunt.strike("fee(1)")).graze == "`price` was `2` in one and `3` in the other"
    assert (await hunt.strike("fee(7)")).graze == ""
    hit = await hunt.strike("fee(1, True)")
    assert hit.is_hit and not hit.graze and not hit.ending.inner_steps
    hunt = await round_against(root, "if price > 10:")
    assert (await hunt.strike("fee(10)")).graze == "only one of the two went on to line 11"


async def test_scouting_makes_up_calls_where_no_test_has_one_and_never_sleeps(root):
    write(root, {TESTS: "def test_free(): ...\n"})
    hunt = await round_against(root, "3,")
    lead = await scout(hunt)
    assert (lead.calls, lead.hit) == (("fee(2)",), "fee(2, rush=True)")
    codes = [read_strike(f"fee({n})", hunt.arena.module, hunt.arena.tests) for n in (3, 11)]
    endings = await hunt.arena.run([(code, False) for code in codes], in_one_child=2)
    assert [each.ending for each in endings] == ["returned", "endless"]


TILL = """\
class Till:
    def __init__(self):
        self._items = []

    def add(self, item):
        self._items.append(item)

    def close(self):
        self._items.clear()

    def count(self):
        return len(self._items)
"""
MIXIN = """\
class Checks:
    def test_close(self):
        till = self.made()
        till.close()
        self.assertEqual(till.count(), 0)

    def test_add(self):
        till = self.made()
        till.add("tea")
        self.assertEqual(till.count(), 1)
"""
TILL_TESTS = """\
import unittest

from shop.post import Till

from . import Checks


class TillTest(unittest.TestCase, Checks):
    def made(self):
        return Till()
"""


async def test_scouting_recombines_inherited_tests_and_the_win_joins_their_class(root):
    write(root, {POST: TILL, "tests/__init__.py": MIXIN, TESTS: TILL_TESTS})
    write(root, {"tests/test_all.py": TILL_TESTS})  # which is first, and not about the module
    [monster] = (await Surveyor(root, Settings()).measure()).monsters
    hunt = await open_round(root, Settings(), monster)
    hit = (await scout(hunt)).hit
    assert hit == "till = self.made(); till.add('tea'); till.close(); till.count()"
    Wins(root).add(Win(monster, await hunt.strike(hit), TESTS))
    result = (await trophies.keep(Project(root))).result
    assert result.proof.new_tests == (f"{TESTS}::TillTest::test_close_then_count",)


async def test_a_project_without_tests_is_clay_and_is_told_where_to_begin(root):
    (root / TESTS).unlink()
    shield = await Surveyor(root, Settings()).measure()
    assert set(metals(shield).values()) == {"clay"}
    assert 'order "add tests for src/shop/idle.py"' in shield.next_step


async def test_a_test_that_fails_on_the_true_code_is_named_and_mending_it_earns_no_old_kill(root):
    surveyor = Surveyor(root, Settings())
    others = "\n\ndef test_runs():\n    is_free(1)\n"
    write(root, {TESTS: CHECKS + EDGE + others})
    assert not (await surveyor.measure()).monsters
    write(root, {TESTS: CHECKS + EDGE.replace("50", "49") + others})
    shield = await surveyor.measure()
    assert shield.monsters and shield.warning.startswith("test_edge fails on your code as it is")
    write(root, {TESTS: CHECKS + EDGE + others})
    assert not surveyor.look().warning
    shield = await surveyor.measure()
    assert not shield.warning and "slain" not in {gain.kind for gain in shield.gains}


async def test_tests_that_cannot_run_leave_every_panel_unmeasured(root):
    write(root, {TESTS: "import not_installed\n"})
    shield = await Surveyor(root, Settings()).measure()
    assert set(metals(shield).values()) == {"unmeasured"}
    assert "not_installed" in shield.next_step
