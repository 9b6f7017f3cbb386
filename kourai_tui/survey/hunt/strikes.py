"""Runs strikes on the true and the faulty code, and compares how they end."""

import asyncio
import contextlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kourai_tui.events import rebuild
from kourai_tui.proof.trial import Trial
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt import facets
from kourai_tui.survey.hunt.facets import Difference, Facet
from kourai_tui.survey.hunt.grazes import InnerStep, graze
from kourai_tui.survey.hunt.names import BadStrike, PythonFile, StrikeCode

_MOST_SECONDS = 40
_REPEATS_AGAINST_CHANCE = 12
_UNSTEADY = "That ends another way each time, so no test could rely on it."
_EMPTY = ("None", "()", "[]", "{}", "''")


@dataclass(frozen=True)
class StrikeEnding:
    """How a strike ended on one version of the code.

    Attributes:
        reaches: Whether it ran the monster's line.
        is_prepared: Whether it got as far as its last expression.
        outline: Where the result cannot be written out, the plain values within it.
        error, needs, message: The class of what it raised, the import for that, and its words.
        is_own_slip: Whether it raised that before it entered any function.
        used_chance: Whether it drew from the module `random`.
        inner_steps: What the monster's function did from that line on, if that was watched.
    """

    ending: Literal["returned", "raised", "endless", "unloadable"]
    shown: str
    reaches: bool = False
    is_prepared: bool = False
    facets: tuple[Facet, ...] = ()
    error: str = ""
    needs: str = ""
    message: str = ""
    is_own_slip: bool = False
    used_chance: bool = False
    outline: str = ""
    inner_steps: tuple[InnerStep, ...] = ()


@dataclass(frozen=True)
class Strike:
    """A strike that ran. It is a hit if the two versions can be told apart.

    Attributes:
        true, faulty: The result on each, in words.
        facet: What a test should check, where the true code returns.
        message: The error's words, where nothing else tells the two apart.
        graze: For a miss, how the two differed on their way to the same result, if they did.
    """

    code: StrikeCode
    true: str
    faulty: str
    ending: StrikeEnding
    facet: Facet | None = None
    message: str = ""
    graze: str = ""

    @property
    def is_hit(self) -> bool:
        """Whether the results differ."""
        return self.true != self.faulty


@dataclass(frozen=True)
class Arena:
    """Where the strikes at one monster run: in the sandbox, with the network closed."""

    trial: Trial
    tree: str
    monster: Monster
    module: PythonFile
    tests: PythonFile

    async def strike(self, code: StrikeCode) -> Strike:
        """Run it twice on the true code and once on the faulty. It raises `BadStrike`.

        A hit that may be luck has to come out the same many more times.
        """
        attempts = [(code, False), (code, False), (code, True)]
        true, again, faulty = await self.run(attempts, is_watched=True)
        strike = _judged(code, replace(true, inner_steps=()), again, faulty)
        if not strike.is_hit:
            runs = (each.inner_steps for each in (true, again, faulty))
            return replace(strike, graze=graze(self.monster, self.module.data, *runs))
        if true.used_chance or faulty.used_chance:
            repeats = await self.run([(code, False), (code, True)] * _REPEATS_AGAINST_CHANCE)
            for other_true, other_faulty in zip(repeats[::2], repeats[1::2], strict=True):
                other = _judged(code, true, other_true, other_faulty)
                if not other.is_hit or other.facet != strike.facet:
                    raise BadStrike(_UNSTEADY)
        return strike

    async def likely_hits(self, codes: Sequence[StrikeCode]) -> list[Strike]:
        """Those that hit when run one after another, which `strike` must still confirm."""
        attempts = [(code, is_faulty) for is_faulty in (False, True) for code in codes]
        endings = await self.run(attempts, in_one_child=len(codes))
        rows = zip(codes, endings, endings[len(codes) :], strict=False)
        differing = [(code, a, b) for code, a, b in rows if b.reaches and a != b]
        repeats = await self.run([(row[0], False) for row in differing], len(differing))
        strikes = []
        for (code, true, faulty), again in zip(differing, repeats, strict=True):
            with contextlib.suppress(BadStrike):
                strikes.append(_judged(code, true, again, faulty))
        return [strike for strike in strikes if strike.is_hit]

    async def run(
        self,
        attempts: Sequence[tuple[StrikeCode, bool]],
        in_one_child: int = 1,
        is_watched: bool = False,
    ) -> list[StrikeEnding]:
        """How each strike ends, on the faulty code where its flag is set."""
        if not attempts:
            return []
        trial = self.trial
        trial.copy.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=trial.copy.scratch, prefix="strike-") as folder:
            job = self._job(attempts, in_one_child, is_watched)
            return await self._run_in(Path(folder), job, len(attempts))

    async def _run_in(self, folder: Path, job_text: str, attempts: int) -> list[StrikeEnding]:
        trial = self.trial
        job = folder / "job.json"
        out = folder / "endings.txt"
        job.write_text(job_text)
        out.write_text("")
        python = await asyncio.to_thread(trial.python_for, self.tree)
        argv = [str(python), "-m", "kourai_strike", str(job), str(out)]
        env = {"PYTHONWARNINGS": "ignore"}
        finished = await trial.run_offline(self.tree, argv, env, _MOST_SECONDS)
        rows = dict(line.split(" ", 1) for line in out.read_text().split("\n")[:-1])
        crashed = StrikeEnding("unloadable", finished.output.strip()[-200:] or "the process died")
        return [
            rebuild(StrikeEnding, json.loads(rows[str(number)])) if str(number) in rows else crashed
            for number in range(attempts)
        ]

    def _job(
        self, attempts: Sequence[tuple[StrikeCode, bool]], in_one_child: int, is_watched: bool
    ) -> str:
        rows = [
            {
                "code": code.text,
                "imports": code.imports,
                "is_faulty": is_faulty,
                "is_watched": is_watched,
            }
            for code, is_faulty in attempts
        ]
        job = {
            "path": self.monster.path,
            "line": self.monster.line,
            "faulty": self.monster.planted_in(self.module.data).hex(),
            "folders": [self.module.folder, self.tests.folder],
            "attempts": rows,
            "in_one_child": in_one_child,
        }
        return json.dumps(job)


def _judged(
    code: StrikeCode, true: StrikeEnding, again: StrikeEnding, faulty: StrikeEnding
) -> Strike:
    """Compare the two versions in what the true code does both times. It raises `BadStrike`."""
    if why := why_unfit(true):
        raise BadStrike(why)
    steady = tuple(facet for facet in true.facets if facet in again.facets)
    if (true.ending, true.error) != (again.ending, again.error):
        raise BadStrike(_UNSTEADY)
    if true.ending == faulty.ending == "returned":
        if found := _difference(steady, true, again, faulty):
            return Strike(code, found.true, found.faulty, true, found.facet)
        if true.shown != again.shown:
            raise BadStrike(_UNSTEADY)
        return Strike(code, true.shown, true.shown, true)
    is_same_error = true.ending == "raised" and true.error == faulty.error
    if is_same_error and true.message == again.message and true.message not in faulty.message:
        # A dropped check often leaves Python to raise the same class, with a worse message.
        shown = [f"{each.shown}: {each.message}" for each in (true, faulty)]
        return Strike(code, shown[0], shown[1], true, message=true.message)
    # Any facet tells them apart here, but an empty attribute would make a poor test.
    fullest = min(steady, key=lambda each: each.view != "{}" and each.code in _EMPTY, default=None)
    return Strike(code, true.shown, faulty.shown, true, fullest)


def _difference(
    steady: Sequence[Facet], true: StrikeEnding, again: StrikeEnding, faulty: StrikeEnding
) -> Difference | None:
    """The simplest thing in which two returned values differ."""
    if facets.are_equal(steady, faulty.facets):
        return None
    found = facets.first_difference(steady, faulty.facets, true.shown, faulty.shown)
    return found or facets.difference_within(true.outline, again.outline, faulty.outline)


def why_unfit(true: StrikeEnding) -> str:
    """Why a strike that ends this way on the true code can be no test; empty if it can."""
    if true.ending == "unloadable":
        return f"The code does not load outside the test runner ({true.shown}). Write a test."
    if true.ending == "endless":
        return "That takes too long on the true code. Try a smaller input."
    if true.ending == "raised" and (true.is_own_slip or not true.is_prepared):
        return f"That fails before it tests anything: {true.error}: {true.message}"
    return ""
