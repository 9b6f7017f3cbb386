"""Match the commit: the player pairs three diffs with their subjects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from kourai_tui.core.plaintext import inert
from kourai_tui.game.minigames.material import built_in, key_of

_COMMITS_A_ROUND = 3
_EXCERPT_ROWS = 10
_EXCERPT_COLUMNS = 100


@dataclass(frozen=True)
class MatchRound:
    """Diffs and shuffled subjects. `answer[i]` is the index of the subject of `diffs[i]`."""

    game: ClassVar[str] = "match"
    key: str
    own: bool
    subjects: tuple[str, ...]
    diffs: tuple[str, ...]
    answer: tuple[int, ...]

    def won(self, guesses: Sequence[int]) -> bool:
        """Whether every diff was given its own subject."""
        return tuple(guesses) == self.answer


def match_round(commits: Iterable[tuple[str, str]], rng: Random) -> MatchRound:
    """Choose three of the `commits`, each of which is a subject and a unified diff."""
    excerpts = _distinct_excerpts(commits)
    own = len(excerpts) >= _COMMITS_A_ROUND
    if not own:
        spare = [(commit["subject"], commit["diff"]) for commit in built_in()["commits"]]
        excerpts = _distinct_excerpts(spare)
    chosen = rng.sample(list(excerpts), _COMMITS_A_ROUND)
    shuffled = rng.sample(chosen, _COMMITS_A_ROUND)
    diffs = tuple(excerpts[subject] for subject in chosen)
    return MatchRound(
        key=key_of(*sorted(diffs)),
        own=own,
        subjects=tuple(shuffled),
        diffs=diffs,
        answer=tuple(shuffled.index(subject) for subject in chosen),
    )


def _distinct_excerpts(commits: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each subject with an excerpt of its diff, leaving out repeats of either."""
    found: dict[str, str] = {}
    for subject, diff in commits:
        subject = " ".join(inert(subject).split())
        excerpt = _excerpt(diff)
        if subject and excerpt and excerpt not in found.values():
            found.setdefault(subject, excerpt)
    return found


def _excerpt(diff: str) -> str:
    """Return the start of a diff, with only its file names and the changed rows that have text."""
    rows = []
    for row in inert(diff).split("\n"):
        if not row.startswith(("+", "-")) or row.startswith("--- ") or not row[1:].strip():
            continue
        if row.startswith("+++ "):
            row = row.removeprefix("+++ ").removeprefix("b/")
        rows.append(row[:_EXCERPT_COLUMNS])
    return "\n".join(rows[:_EXCERPT_ROWS])
