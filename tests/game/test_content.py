"""Every line and every branch of every scene is well formed, reachable and within the rules."""

import copy
import itertools
import re
from collections import Counter

import pytest

from kourai_tui import events as ev
from kourai_tui.core.cast import CAST
from kourai_tui.game import bonds, dialogue, moments, scenes
from kourai_tui.game.progress import MAIDENS, Progress
from kourai_tui.game.script import EXPRESSIONS, ScriptError, ScriptLine
from kourai_tui.widgets.game import backdrops
from tests.support.game import ROMANTIC, Clock, library, menus

LINES = [(moment, line) for moment, lines in library().items() for line in lines]
SCENES = scenes.catalogue()
FLAGS = {
    effect
    for scene in SCENES.values()
    for menu in menus(scene.body)
    for option in menu.options
    for effect in option.effects
    if effect.startswith("chose.")
}
EVERYWHERE = {
    *dialogue.common_facts(Progress(), Clock()(), True),
    *bonds.bond_facts(Progress(), "metis", True),
    *(f"saw.{name}" for name in SCENES),
    *FLAGS,
}


def facts_by_moment():
    """Taken from the translator itself, so that a line cannot use a fact that is never given."""
    files, tests = ("a.py",), ("t.py::test_a",)
    commits = (ev.CommitMessage("Add a thing", files),)

    def result(verdict, **proof):
        measured = ev.Proof(verdict, "fix", coverage=1.0, **proof)
        return ev.Result(verdict, "", files, proof=measured, commits=commits)

    samples = [
        ev.OrderGiven("x", steering=True),
        ev.Routed(("techne",), dropped=("metis",), clarified=True),
        *(ev.StageFinished("metis", "done", data={k: True}) for k in ("x", "approved", "edited")),
        ev.StageFinished("techne", "done"),
        *(ev.TestsRan("", passed, 0, 0, 1) for passed in (0, 1)),
        ev.TestsRan("", 1, 0, 0, 1, fixed=tests),
        ev.TestsRan("", 1, 1, 0, 1, failing=tests),
        ev.TestsRan("", 0, 0, 0, 1, problem="no runner"),
        *(ev.LintRan(files, *counts) for counts in ((0, 0), (1, 0), (0, 1))),
        *(result(verdict) for verdict in ("proven", "unproven", "failed", "none")),
        result("unproven", tampering=("x",)),
        result("unproven", flaky=tests),
        *(ev.Result("none", "", status=status) for status in ("error", "cancelled")),
        *(ev.Accepted(files, verdict) for verdict in ("proven", "failed")),
        ev.Discarded(files),
        ev.Undone(files),
        *(moments.UserCommit(subject, files, 1) for subject in ("wip", "Add a thing")),
        moments.FalseGreen("edited", tests[0]),
        *(moments.Delivered(ev.Proof(v, "fix"), "") for v in ("proven", "unproven", "failed")),
        moments.Delivered(ev.Proof("unproven", "fix", causes=("no_witness",)), ""),
    ]
    known = {
        moment.name: {*moment.facts, "times", "today", *(["again"] if moment.subjects else [])}
        for event in samples
        for moment in moments.translate(event, moments.EarlierResults())
    }
    known["dropped"].add("streak")
    for names, facts in {
        "restored banter snoozed bug_won bug_lost match_won match_lost slop_won slop_lost": "",
        "greeting": "times away",
        "jealousy_warning window_open": "who name",
        "nudge_failing_test nudge_issue": "name",
        "nudge_unreviewed nudge_uncommitted": "files",
        "bug_start match_start slop_start": "own",
        "chat chat_thanks chat_tired chat_about chat_other": "about closest upset",
        "chat_story chat_untold": "topic",
        "reforged slain labour": "times today kind file subject count",
        "chapter_open": "times today chapter",
        "shield": "times today clay bronze silver gold panels golden",
        "hunt_begun hunt_miss hunt_graze hunt_hit hunt_chose_monster hunt_dismissed hunt_lost": (
            "times today kind function file misses rematch kills"
        ),
    }.items():
        known |= {name: set(facts.split()) for name in names.split()}
    return known


def test_there_are_700_lines_and_none_is_written_twice():
    assert len(LINES) >= 700
    texts = Counter(part.text for _, line in LINES for part in line.parts)
    assert [text for text, n in texts.items() if n > 1] == []
    assert {line.parts[0].speaker for _, line in LINES} == set(CAST)


def test_every_slot_and_condition_names_a_fact_that_its_moment_gives():
    known = facts_by_moment()
    assert set(known) == set(library())
    for moment, line in LINES:
        used = {condition.name for condition in line.parts[0].conditions} | line.slots
        assert used <= known[moment] | EVERYWHERE, (moment, line.parts[0].text)
        assert not any(reply.conditions for reply in line.parts[1:])


def test_every_line_fills_in_and_fits_the_side_pane():
    long = []
    for _, line in LINES:
        for part in line.parts:
            said = part.say(dict.fromkeys(line.slots, 12))
            assert said.expression in EXPRESSIONS
            assert not re.search(r"[{}]", said.text), said.text
            if len(said.text) > 110:
                long.append(said.text)
    assert long == []


def test_a_line_with_a_romantic_word_needs_the_opt_in():
    marked = [line for _, line in LINES if any(ROMANTIC.search(p.text) for p in line.parts)]
    assert marked
    assert [line.parts[0].text for line in marked if not line.romantic] == []


def test_lines_about_failure_are_single_and_straight_faced():
    for moment, line in LINES:
        if moment in moments.FAILURES:
            (part,) = line.parts
            assert part.expression in ("focused", "worried")
            assert "!" not in part.text
            assert not line.romantic


def test_no_greeting_or_nudge_pleads_or_counts_days():
    guilt = re.compile(
        r"miss(ed)? you|lonely|abandon|neglect|where have you|don't (go|leave)|streak|in a row",
        re.IGNORECASE,
    )
    lines = [line for moment, line in LINES if moment.startswith(("greeting", "nudge", "snoozed"))]
    assert [part.text for line in lines for part in line.parts if guilt.search(part.text)] == []
    returns = [line for line in lines if "away" in line.angle]
    assert returns and not any(line.slots for line in returns)
    assert {line.parts[0].expression for line in returns} <= {"neutral", "happy"}


def test_a_miswritten_scene_is_reported_with_its_name(tmp_path):
    head = 'version = 1\n[mine]\ntitle = "T"\nwho = "puck"\nkind = "forge"\nmemory = ""\n'
    (tmp_path / "mine.toml").write_text(f"{head}script = '=> win'")
    with pytest.raises(ScriptError, match="mine: `win` is not an effect"):
        scenes.ScenePlay(scenes.catalogue(tmp_path)["mine"], {})


def speeches(nodes):
    for node in nodes:
        if isinstance(node, ScriptLine):
            yield node
        for child in getattr(node, "options", [node]):
            yield from speeches(getattr(child, "body", ()))


def conditions(nodes):
    for node in nodes:
        yield from getattr(node, "conditions", ())
        for child in getattr(node, "options", [node]):
            yield from conditions(getattr(child, "body", ()))


def walk(play, steps=()):
    """Every way through a scene, as (its steps, its effects)."""
    while play.step and not play.step.choices:
        steps += (play.step,)
        play.advance()
    if not play.step:
        yield steps, play.effects
        return
    for choice in range(len(play.step.choices)):
        fork = copy.deepcopy(play, {id(n): n for n in (play.scene, play._menu, *play._ahead)})
        fork.advance(choice)
        yield from walk(fork, (*steps, play.step))


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
def test_every_branch_of_a_scene_plays_and_keeps_romance_behind_the_opt_in(scene):
    tested = {condition.name for condition in conditions(scene.body)}
    assert tested <= EVERYWHERE | {"rival", "other", "summoned", "listened", "later", "friends"}
    assert scene.who in CAST
    assert scene.place in backdrops.places()
    assert not scene.after or scene.after in SCENES
    switches = sorted(tested - {"listened", "later", "friends"} | {"romance"})
    shown = set()
    for values in itertools.product((False, True), repeat=len(switches)):
        facts = dict(zip(switches, values, strict=True), closest="Techne")
        facts["rival"] = "Techne" if facts.get("rival") else ""
        facts["other"] = "Techne" if facts.get("other", "other" not in tested) else ""
        facts["latest"] = "Techne"
        if scene.kind in scenes.ROMANTIC_KINDS and not facts["romance"]:
            continue
        for steps, _ in walk(scenes.ScenePlay(scene, facts)):
            assert any(len(step.choices) >= 2 for step in steps)
            shown |= {step.line.text for step in steps}
            if not facts["romance"]:
                words = [scene.title, scene.memory]
                for step in steps:
                    words += [step.line.text, step.line.expression, *step.choices]
                assert not ROMANTIC.search(" ".join(words))
    named = dict.fromkeys(("rival", "closest", "other", "latest"), "Techne")
    assert {speech.say(named).text for speech in speeches(scene.body)} == shown


@pytest.mark.parametrize("who", MAIDENS)
def test_each_maiden_has_a_whole_arc(who):
    hers = [scene for scene in SCENES.values() if scene.who == who]
    assert tuple(scene.at for scene in hers if scene.kind == "bond") == bonds.SCENES_AT
    kinds = {"bond", "jealousy", "mediation", "coaching", "confession", "oath", "chapter"}
    assert {scene.kind for scene in hers} == kinds


def test_the_attentive_answer_cannot_be_told_by_its_place_or_length():
    places, longest = Counter(), 0
    for menu in (menu for scene in SCENES.values() for menu in menus(scene.body)):
        for place, option in enumerate(menu.options):
            if "listened" in option.effects:
                places[place] += 1
                longest += option is max(menu.options, key=lambda o: len(o.text))
    assert max(places.values()) < places.total() / 2
    assert longest < places.total() / 2


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("zeus: Hello.", "speaker expression"),
        ("doki smug: Hello.", "speaker expression"),
        ("doki [passed>many]: Hello.", "not a condition"),
        ("+ doki: Hello.", "needs a line before"),
    ],
)
def test_a_miswritten_line_is_reported_with_its_file(tmp_path, row, complaint):
    (tmp_path / "mine.toml").write_text(f"version = 1\ngreen = '{row}'")
    with pytest.raises(ScriptError, match=f"mine.toml, green.*{complaint}"):
        dialogue.lines_of("green", tmp_path)
