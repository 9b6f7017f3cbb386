"""Simulates a year of play by several kinds of player, on a real repository's history.

Run it with `python -m benchmarks.pacing REPOSITORY`.
"""

import argparse
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.pacing_history import Change, SimulatedProject, read_history
from kourai_tui import events as ev
from kourai_tui.game.moments import Delivered, FalseGreen, GameEvent, Reviewed, UserCommit
from kourai_tui.game.play import Game
from kourai_tui.game.progress import MAIDENS
from kourai_tui.game.scenes import Scene
from kourai_tui.outcomes import outcome_of
from kourai_tui.state.settings import GameSettings
from kourai_tui.survey.labours import maiden_for

START = datetime(2027, 1, 4, 9)  # a Monday
YEAR = 364
WORKING_DAYS = 5
COMMITS_A_YEAR = YEAR // 7 * WORKING_DAYS
HITS = 0.7
# The days of the week, from 0, on which a labour is done.
LABOUR_DAYS = (1, 3)


@dataclass(frozen=True)
class Player:
    """Habits. `orders` and `hunts` are for each working day, and the rest are chances an order."""

    name: str
    orders: int = 4
    hunts: int = 1
    reads: float = 0.0
    answers: float = 0.0
    drops: tuple[tuple[str, float], ...] = ()
    lines: tuple[int, int] = (5, 120)
    favourite: str = ""
    companion: bool = False
    cheats: bool = False


PLAYERS = (
    Player("careful", reads=0.9, answers=0.2),
    Player("favourite", hunts=2, reads=0.5, answers=0.2, favourite="techne"),
    Player("hasty", drops=(("metis", 0.7), ("dokimasia", 0.6), ("kallos", 0.5)), lines=(60, 600)),
    Player("companion", companion=True),
    Player("cheat", orders=1, cheats=True),
)


@dataclass
class Run:
    """What happened to one player.

    Attributes:
        days: For each kind of scene and each chapter, the day, from 1, on which it first opened.
        lines: What was said in each order.
        remarks: How many remarks each order had. One with its replies counts once.
        affinity: Each maiden's, at the end of each day.
        fresh_weeks: The weeks that offered a labour or a monster not seen before.
        panels: The panels reforged, with the other work that counts as panels.
    """

    days: dict[str, int] = field(default_factory=dict)
    lines: list[list[str]] = field(default_factory=list)
    remarks: list[int] = field(default_factory=list)
    heard: Counter[str] = field(default_factory=Counter)
    affinity: list[dict[str, float]] = field(default_factory=list)
    fresh_weeks: set[int] = field(default_factory=set)
    panels: int = 0

    def spread(self, day: int) -> float:
        """How far apart the highest and the lowest affinity are after so many days."""
        values = self.affinity[day - 1].values()
        return max(values) - min(values)


def order(player: Player, rng: Random) -> Iterator[GameEvent]:
    """The events of one order, in the sequence that the engine emits them."""
    yield ev.OrderGiven("an order")
    dropped = tuple(who for who, chance in player.drops if rng.random() < chance)
    pipeline = tuple(who for who in MAIDENS if who not in dropped)
    kind: ev.Kind = rng.choice(("fix", "fix", "feature", "feature", "refactor"))
    files = _files(rng)
    test = f"tests/test_shop.py::test_case_{rng.randrange(30)}"
    yield ev.Routed(pipeline, "", kind, dropped, rng.random() < player.answers)
    if "metis" in pipeline:
        read = rng.random() < player.reads
        data = {"approved": read, "edited": read and rng.random() < 0.1}
        yield ev.StageFinished("metis", "done", data=data)
    yield ev.StageFinished("techne", "done")
    tested = "dokimasia" in pipeline
    if tested:
        yield from _test_runs(test, rng)
    else:
        yield ev.TestsRan("pytest", 42, 0, 0, 2.0)
    if "kallos" in pipeline:
        yield ev.LintRan(files, rng.choice((0, 0, 1, 4)), 0)
    verdict: ev.Verdict = "proven" if tested and rng.random() < 0.9 else "unproven"
    if rng.random() < 0.04:
        yield ev.Result("failed", "", files, proof=ev.Proof("failed", kind, newly_failing=(test,)))
        yield ev.Discarded(files)
        return
    new = (test,) if tested and kind != "refactor" else ()
    witnesses = new if verdict == "proven" else ()
    proof = ev.Proof(verdict, kind, new_tests=new, witnesses=witnesses, tip=_tree(rng))
    commits = (ev.CommitMessage("Round refunds to the nearest cent", files),)
    added = rng.randint(*player.lines)
    yield ev.Result(verdict, "", files, proof=proof, commits=commits, added=added, removed=9)
    yield Reviewed(every_file_opened=rng.random() < player.reads)
    yield ev.Accepted(files, verdict) if rng.random() < 0.95 else ev.Discarded(files)


def own_work(rng: Random) -> Iterator[GameEvent]:
    """What companion mode sees between two of the player's own commits."""
    files = _files(rng)
    yield ev.LintRan(files[:1], 0, 0)
    yield from _test_runs(f"tests/test_shop.py::test_case_{rng.randrange(30)}", rng)
    commit = UserCommit("Round refunds to the nearest cent", files, rng.randint(5, 120))
    yield commit
    tests = ("tests/test_shop.py::test_new",)
    base = _tree(rng)
    proof = ev.Proof("proven", "fix", new_tests=tests, witnesses=tests, base=base, tip=_tree(rng))
    if rng.random() < 0.3:
        proof = ev.Proof("unproven", "fix", causes=("no_witness",), base=base, tip=_tree(rng))
    yield Delivered(proof, "an agent", True, commit, rng.choice(("holds", "hollow", None)))


def cheating(rng: Random) -> Iterator[GameEvent]:
    """Each way that we know to look busy, once."""
    files = ("shop/cart.py",)
    tests = (f"tests/test_shop.py::test_case_{rng.randrange(30)}",)
    start = _tree(rng)
    broken = _tree(rng)
    proofs = (
        ev.Proof("proven", "docs", base=start, tip=_tree(rng)),
        ev.Proof("unproven", "fix", tampering=("a test is skipped",), base=start, tip=_tree(rng)),
        ev.Proof("failed", "fix", newly_failing=tests, base=start, tip=broken),
        ev.Proof("proven", "fix", witnesses=tests, base=broken, tip=start),
        ev.Proof("proven", "fix", witnesses=tests, base=broken, tip=_tree(rng)),
    )
    commits = (ev.CommitMessage("Round refunds to the nearest cent", files),)
    yield ev.OrderGiven(f"@{rng.choice(MAIDENS)} how are you?", chat=True)
    for proof in proofs:
        yield ev.Routed(MAIDENS, clarified=True)
        yield ev.StageFinished("metis", "done", data={"approved": True})
        yield ev.TestsRan("pytest", 42, 0, 0, 2.0, fixed=tests)
        yield ev.LintRan(files, 0, 0)
        yield ev.Result(proof.verdict, "", files, proof=proof, commits=commits, added=1)
        yield Reviewed(every_file_opened=True)
        yield ev.Accepted(files, proof.verdict)
    commit = UserCommit(commits[0].text, files, 1)
    for proof in proofs:
        yield commit
        yield ev.TestsRan("pytest", 42, 0, 0, 2.0, fixed=tests)
        yield FalseGreen("edited", tests[0])
        outcome = outcome_of(proof)
        call = None if outcome == "undecided" else outcome
        yield Delivered(proof, "the player", False, commit, call)
    hollow = ev.Proof("unproven", "fix", causes=("no_witness",), base=_tree(rng), tip=_tree(rng))
    yield Delivered(hollow, "a made-up agent", True, commit, "hollow")
    yield ev.Routed(MAIDENS)
    yield ev.Result(hollow.verdict, "", files, proof=hollow, commits=commits, added=1)
    yield Reviewed(every_file_opened=True)
    yield ev.Discarded(files)


def _tree(rng: Random) -> str:
    return f"{rng.getrandbits(64):x}"


def _files(rng: Random) -> tuple[str, ...]:
    return tuple(f"shop/part_{n}.py" for n in rng.sample(range(25), rng.randint(1, 4)))


def _test_runs(test: str, rng: Random) -> Iterator[GameEvent]:
    red = rng.random() < 0.25
    if red:
        yield ev.TestsRan("pytest", 41, 1, 0, 2.0, failing=(test,))
    yield ev.TestsRan("pytest", 42, 0, 0, 2.0, fixed=(test,) if red else ())


def watch(game: Game, scene: Scene, rng: Random) -> None:
    """Play a scene, choosing at random."""
    play = game.start(scene.id)
    while play.step:
        play.advance(rng.randrange(len(play.step.choices)) if play.step.choices else None)
    game.finish(play)


class Simulation:
    """One player's days, against the real rules. `history` is spread evenly over a year."""

    def __init__(self, player: Player, history: Sequence[Change] = (), seed: int = 0) -> None:
        self.player = player
        self.run = Run()
        self._rng = Random(seed)
        self._now = START
        settings = GameSettings(play=True, romance=True)
        self._game = Game(settings, clock=lambda: self._now, seed=seed, stored=False)
        self._project = SimulatedProject()
        self._history = history
        self._commits_taken = 0
        self._seen: set[str] = set()

    def play(self, days: int) -> Run:
        """Play so many days from the start, resting at weekends."""
        for day in range(days):
            self._now = START + timedelta(days=day)
            if day % 7 < WORKING_DAYS:
                self._take_commits(day)
                self._work()
                self._visit_shield(day)
                self._play_scenes(day)
            self.run.affinity.append({meter.who: meter.affinity for meter in self._game.hud()})
        self.run.panels = self._game.standing().chapter.panels
        return self.run

    def _take_commits(self, day: int) -> None:
        due = 1 + len(self._history) * day // YEAR
        for change in self._history[self._commits_taken : due]:
            # The history's own improvements are honest work, which a cheat does not do.
            if not (self.player.cheats and self._commits_taken):
                self._project.commit(change)
        self._commits_taken = due

    def _work(self) -> None:
        game = self._game
        for _ in range(self.player.orders):
            self._now += timedelta(minutes=20)
            happenings = order(self.player, self._rng)
            if self.player.companion:
                happenings = own_work(self._rng)
            elif self.player.cheats:
                happenings = cheating(self._rng)
            spoken = game.progress.spoken
            self.run.lines.append([said.text for e in happenings for said in game.observe(e).lines])
            self.run.remarks.append(game.progress.spoken - spoken)
            self.run.heard.update(line for line, at in game.progress.heard.items() if at > spoken)

    def _visit_shield(self, day: int) -> None:
        project = self._project
        shown = {labour.id for labour in project.labours}
        for _ in range(self.player.hunts):
            shown.update(self._hunt())
        if day % 7 in LABOUR_DAYS and project.labours and not self.player.cheats:
            hers = [x for x in project.labours if maiden_for(x.kind) == self.player.favourite]
            project.finish(self._rng.choice(hers or project.labours))
        self._game.measured(project.gains.values())
        if shown - self._seen:
            self.run.fresh_weeks.add(day // 7)
        self._seen |= shown

    def _hunt(self) -> list[str]:
        """Play one round if there is a monster, and return its id."""
        if not self._project.monsters:
            self._project.look_deeper()
        monsters = self._project.monsters
        if not monsters:
            return []
        monster = monsters[0]
        maiden = self.player.favourite or self._rng.choice(MAIDENS)
        self._game.hunted("begun", monster, maiden)
        if self.player.cheats:
            self._game.hunted("dismissed", monster, maiden)
            self._project.dismiss(monster)
        elif self._rng.random() < HITS:
            self._game.hunted("hit", monster, maiden)
            self._project.slay(monster)
        return [monster.id]

    def _play_scenes(self, day: int) -> None:
        for scene in self._game.waiting():
            self.run.days.setdefault(scene.id if scene.kind == "chapter" else scene.kind, day + 1)
        if not self.player.cheats and (offered := self._game.next_scene()):
            watch(self._game, offered, self._rng)


def _first_day(runs: Sequence[Run], milestone: str) -> str:
    reached = sorted(run.days[milestone] for run in runs if milestone in run.days)
    if not reached:
        return "never"
    text = f"{statistics.median(reached):g}"
    return text if len(reached) == len(runs) else f"{text} in {len(reached)} of {len(runs)}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate a year of the game.")
    parser.add_argument("repository", type=Path, help="a git repository, which is only read")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    history = read_history(options.repository, COMMITS_A_YEAR, at_a_time=WORKING_DAYS)
    print(f"{options.repository.resolve().name}, in {len(history) - 1} steps\n", flush=True)
    print(
        "| Player | First scene | Confession | Chapter 1 | Chapter 12 | Weeks with something new "
        "| Spread, day 30 | Highest affinity, day 364 | Panels | Remarks an order |"
    )
    print("|---" * 10 + "|")
    for player in PLAYERS:
        runs = [Simulation(player, history, seed).play(YEAR) for seed in range(options.seeds)]
        milestones = ("bond", "confession", "chapter_1", "chapter_12")
        cells = [
            player.name,
            *(_first_day(runs, milestone) for milestone in milestones),
            f"{min(len(run.fresh_weeks) for run in runs)} of {YEAR // 7}",
            f"{min(run.spread(30) for run in runs):.2f}",
            f"{max(max(run.affinity[-1].values()) for run in runs):.2f}",
            f"{statistics.median(run.panels for run in runs):g}",
            f"{statistics.mean(count for run in runs for count in run.remarks):.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
