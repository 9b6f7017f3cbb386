"""The three minigames: making a round from the player's own material, and judging an answer.

Every kind of round has `game`, its name; `key`, which identifies its material; `own`, which is
False where built-in material had to stand in for the player's; and `won`, which judges an answer.
"""

from kourai_tui.game.minigames.bug import BugRound, bug_round
from kourai_tui.game.minigames.match import MatchRound, match_round
from kourai_tui.game.minigames.slop import SlopRound, slop_round

Round = BugRound | MatchRound | SlopRound

__all__ = ["BugRound", "MatchRound", "Round", "SlopRound", "bug_round", "match_round", "slop_round"]
