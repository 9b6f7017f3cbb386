"""Scouts a monster: finds the calls that reach it, and a near miss of one that is known to hit."""

import asyncio
import contextlib
import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.events import rebuild
from kourai_tui.state import files
from kourai_tui.state.surveys import Monster, SurveyFiles
from kourai_tui.survey.hunt import crossings, sequences, suggestions
from kourai_tui.survey.hunt.names import BadStrike, StrikeCode, read_strike
from kourai_tui.survey.hunt.round import HuntRound
from kourai_tui.survey.hunt.strikes import Arena, Strike
from kourai_tui.survey.hunt.variations import (
    Variation,
    literals_near,
    one_of_each_shape,
    variations,
)
from kourai_tui.survey.modules import key_of

VERSION = 1
# Change this when scouting would find other leads, and the stored ones are found again.
_METHOD = "4"
_CALLS_VARIED = 12
_MOST_VARIATIONS = 600
_MOST_CROSSINGS = 400
_MOST_SEQUENCES = 600
_HITS_CONFIRMED = 3
_CALLS_OFFERED = 4
_PRIVATE_NAME = re.compile(r"\b_[a-z]")


@dataclass(frozen=True)
class Lead:
    """What scouting found.

    Attributes:
        calls: A few calls of the tests' that run the monster's line.
        hit: A strike that is known to hit, if one was found.
        gapped: That strike, with `...` for the value that makes it hit.
    """

    calls: tuple[str, ...] = ()
    hit: str = ""
    gapped: str = ""
    is_finished: bool = True


async def scout(hunt: HuntRound, on_calls: Callable[[Lead], None] = lambda lead: None) -> Lead:
    """Try near misses of the tests' calls, other arguments, and other orders of their steps.

    `on_calls` gets an unfinished lead as soon as the calls themselves are known.
    """
    arena = hunt.arena
    calls = await hunt.calls_to_edit()
    if not arena or not calls:
        return Lead()
    calls = one_of_each_shape(calls)
    on_calls(Lead(_offered(calls, ""), is_finished=False))
    literals = literals_near(hunt.monster, arena.module)
    varied = calls[:_CALLS_VARIED]
    hit = await _best_hit(arena, variations(varied, literals, _MOST_VARIATIONS))
    if not hit:
        sources = (arena.monster, arena.module, arena.tests)
        crossed = await asyncio.to_thread(crossings.crossed, varied, *sources, _MOST_CROSSINGS)
        hit = await _best_hit(arena, crossed)
    if not hit:
        others = await asyncio.to_thread(suggestions.written_in_tests, arena, with_classmates=True)
        hit = await _best_hit(arena, sequences.recombined(varied, others, _MOST_SEQUENCES))
        while hit and (shorter := await _best_hit(arena, sequences.shortened(hit.text))):
            hit = shorter
    # A value is easier to aim at the function itself than through all its callers.
    for direct_calls in (suggestions.recorded_calls, suggestions.made_up_calls):
        if hit:
            break
        nearer = [code.text for code in await direct_calls(arena)]
        nearer = one_of_each_shape([text for text in nearer if text not in varied])
        hit = await _best_hit(arena, variations(nearer[:_CALLS_VARIED], literals, _MOST_VARIATIONS))
        if hit:
            calls += nearer
    if not hit:
        return Lead(_offered(calls, ""))
    return Lead(_offered(calls, hit.gapped), hit.text, hit.gapped)


async def _best_hit(arena: Arena, candidates: Iterable[Variation]) -> Variation | None:
    tried = await asyncio.to_thread(_readable, arena, candidates)
    likely = await arena.likely_hits(list(tried))
    for strike in sorted(likely, key=_oddness)[:_HITS_CONFIRMED]:
        with contextlib.suppress(BadStrike):
            if (await arena.strike(strike.code)).is_hit:
                return tried[strike.code]
    return None


def _readable(arena: Arena, candidates: Iterable[Variation]) -> dict[StrikeCode, Variation]:
    found = {}
    for variation in candidates:
        with contextlib.suppress(BadStrike):
            found[read_strike(variation.text, arena.module, arena.tests)] = variation
    return found


def _oddness(strike: Strike) -> tuple[bool, bool, int]:
    """A short call of something public that returns makes the best test."""
    text = strike.code.text
    return bool(_PRIVATE_NAME.search(text)), strike.ending.ending == "raised", len(text)


def _offered(calls: Sequence[str], gapped: str) -> tuple[str, ...]:
    """The shortest calls, always with the one that the hit was made from."""
    before, _, after = gapped.partition("...")
    parents = [call for call in calls if call.startswith(before) and call.endswith(after)]
    chosen = list(dict.fromkeys([*parents[:1], *calls]))[:_CALLS_OFFERED]
    return tuple(sorted(chosen, key=len))


class Leads:
    """One project's leads, kept on disk. One lasts until its monster moves or has new tests."""

    def __init__(self, root: Path) -> None:
        self._file = SurveyFiles(root).folder / "leads.json"
        self._by_key: Mapping[str, Lead] = {}

    def load(self) -> None:
        """Read the stored leads. Damaged ones are simply found again. It blocks."""
        with contextlib.suppress(KouraiError, TypeError, ValueError, AttributeError):
            stored = files.read_json(self._file, VERSION).get("leads", {})
            self._by_key = {key: rebuild(Lead, lead) for key, lead in stored.items()}

    def of(self, monster: Monster) -> Lead | None:
        """None if the monster has not been scouted."""
        return self._by_key.get(_key(monster))

    def add(self, monster: Monster, lead: Lead) -> None:
        """Keep a lead, in place of any that the same monster had. It blocks."""
        others = {key: each for key, each in self._by_key.items() if not key.startswith(monster.id)}
        self._by_key = {**others, _key(monster): lead}
        stored = {key: dataclasses.asdict(each) for key, each in self._by_key.items()}
        files.write_json(self._file, VERSION, {"leads": stored})

    def best_first(self, monsters: Sequence[Monster]) -> list[Monster]:
        """Those with a known hit, then the unscouted, then those that at least a call reaches."""

        def rank(monster: Monster) -> int:
            lead = self.of(monster)
            if not lead:
                return 1
            if lead.hit:
                return 0
            return 2 if lead.calls else 3

        seen = Counter[tuple[int, str, str]]()

        def place(monster: Monster) -> tuple[int, int]:
            """Each function has its turn before any has a second."""
            group = (rank(monster), monster.path, monster.function)
            seen[group] += 1
            return group[0], seen[group]

        return sorted(monsters, key=place)


def _key(monster: Monster) -> str:
    return f"{monster.id}:{key_of((_METHOD, str(monster.start), *monster.tests))}"
