"""The tutorial's scenes and the first-run questions, on every branch."""

import copy

import pytest

from kourai_tui.core import bundled
from kourai_tui.game.scenes import catalogue
from kourai_tui.screens.game.scene import standalone_scene
from tests.support.game import ROMANTIC


def endings(play, said=()):
    if not play.step:
        yield play, said
        return
    for choice in range(len(play.step.choices)) or [None]:
        branch = copy.deepcopy(play)
        branch.advance(choice)
        yield from endings(branch, (*said, play.step.line.text))


@pytest.mark.parametrize("name", catalogue(bundled.ASSETS / "tutorial"))
@pytest.mark.parametrize("facts", [{}, {"toured": True, "model": "openai/x"}])
def test_every_branch_ends_with_its_slots_filled_and_no_romantic_word(name, facts):
    for _, said in endings(standalone_scene(name, **facts)):
        assert said and "{" not in "".join(said) and not ROMANTIC.search(" ".join(said))


def test_romance_is_only_ever_chosen_after_choosing_to_play():
    outcomes = [set(play.effects) for play, _ in endings(standalone_scene("first_run"))]
    assert len(outcomes) == 6
    assert all("chose.play" in chosen for chosen in outcomes if "chose.romance" in chosen)
