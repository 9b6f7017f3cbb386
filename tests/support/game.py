"""A clock that tests can move, and short ways to make and drive a game."""

import re
from datetime import datetime, timedelta

from kourai_tui.game import dialogue
from kourai_tui.game.play import Game
from kourai_tui.game.scenes import SceneMenu
from kourai_tui.state.settings import GameSettings

ROMANTIC = re.compile(
    r"\b(lov(e|es|ed|er|ers|ing)|romanc\w*|romantic\w*|kiss\w*|darling|sweetheart|beloved|hearts?"
    r"|confess\w*|crush|flirt\w*|dating|eros|serenade|adored?|blush\w*"
    r"|fallen for|weddings?|marr(y|ies|ied))\b",
    re.IGNORECASE,
)


class Clock:
    """Stands still at a Tuesday morning until `skip` moves it."""

    def __init__(self):
        self.now = datetime(2027, 1, 5, 10)

    def __call__(self):
        return self.now

    def skip(self, **span):
        self.now += timedelta(**span)


def new_game(clock=None, path=None, seed=1, **settings):
    """In memory, unless given a path."""
    chosen = GameSettings(**{"play": True, **settings})
    return Game(chosen, clock=clock or Clock(), seed=seed, path=path, stored=path is not None)


def library():
    """Every line, by the name of its moment."""
    return {moment: dialogue.lines_of(moment) for moment in dialogue.sources()}


def menus(nodes):
    """Every menu in a scene, however deeply it is nested."""
    for node in nodes:
        if isinstance(node, SceneMenu):
            yield node
            for option in node.options:
                yield from menus(option.body)
        else:
            yield from menus(getattr(node, "body", ()))


def perform(game, scene_id, listening=True):
    """Play a scene to its end, taking or avoiding the choices that show the player listened."""
    play = game.start(scene_id)
    right = {
        option.text
        for menu in menus(play.scene.body)
        for option in menu.options
        if "listened" in option.effects
    }
    while play.step:
        wanted = (i for i, text in enumerate(play.step.choices) if (text in right) == listening)
        play.advance(next(wanted, 0))
    return game.finish(play)
