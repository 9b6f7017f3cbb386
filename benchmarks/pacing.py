"""Simulates kinds of player against the game's rules, and prints when each milestone comes.

Run it with `python -m benchmarks.pacing`.
"""

import argparse
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random

from kourai_tui import events as ev
from kourai_tui.game import bonds
from kourai_tui.game.moments import GameEvent, UserCommit
from kourai_tui.game.play import Game
from kourai_tui.game.progress import MAIDENS
from kourai_tui.game.scenes import Scene
from kourai_tui.state.settings import GameSettings

START = datetime(2027, 1, 4, 9)


@dataclass(frozen=True)
class Player:
    """Habits, as chances for each order. `trivial` orders change one line of a README."""

    name: str
    orders: int = 10
    reads_plan: float = 0.0
    answers: float = 0.0
    drops: tuple[tuple[str, float], ...] = ()
    lines: tuple[int, int] = (5, 120)
    chats: float = 0.0
    trivial: bool = False
    companion: bool = False


PLAYERS = (
    Player("careful", reads_plan=0.9, answers=0.2, chats=0.1),
    Player("hasty", drops=(("metis", 0.7), ("dokimasia", 0.6), ("kallos", 0.5)), lines=(60, 600)),
    Player("grinding", orders=60, chats=1.0, trivial=True),
    Player("companion", companion=True),
)


@dataclass
class Run:
    """`days` maps a milestone to the day, counted from 1, on which it was first reached."""

    days: dict[str, int] = field(default_factory=dict)
    lines: list[list[str]] = field(default_factory=list)
    heard: Counter[str] = field(default_factory=Counter)
    affinity: dict[str, float] = field(default_factory=dict)


def order(player: Player, rng: Random) -> Iterator[GameEvent]:
    """The events of one order, in the sequence that the engine emits them."""
    if rng.random() < player.chats:
        yield ev.OrderGiven(f"@{rng.choice(MAIDENS)} how are you?")
    yield ev.OrderGiven("an order")
    if player.trivial:
        files = ("README.md",)
        message = "Reword a line of the README"
        yield ev.Routed(("techne", "mneme"), kind="docs")
        yield ev.StageFinished("techne", "done")
        commits = (ev.CommitMessage(message, files),)
        proof = ev.Proof("proven", "docs")
        yield ev.Result("proven", "", files, proof=proof, commits=commits, added=1, removed=1)
        yield ev.Accepted(files, "proven")
        return

    dropped = tuple(who for who, chance in player.drops if rng.random() < chance)
    pipeline = tuple(who for who in MAIDENS if who not in dropped)
    kind: ev.Kind = rng.choice(("fix", "fix", "feature", "feature", "refactor"))
    files = _files(rng)
    test = f"tests/test_shop.py::test_case_{rng.randrange(30)}"
    yield ev.Routed(pipeline, "", kind, dropped, rng.random() < player.answers)
    if "metis" in pipeline:
        read = rng.random() < player.reads_plan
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
    proof = ev.Proof(verdict, kind, new_tests=new, witnesses=new if verdict == "proven" else ())
    commits = (ev.CommitMessage("Round refunds to the nearest cent", files),)
    added = rng.randint(*player.lines)
    yield ev.Result(verdict, "", files, proof=proof, commits=commits, added=added, removed=9)
    yield ev.Accepted(files, verdict) if rng.random() < 0.95 else ev.Discarded(files)


def own_work(rng: Random) -> Iterator[GameEvent]:
    """What companion mode sees between two of the player's own commits."""
    files = _files(rng)
    yield ev.LintRan(files[:1], 0, 0)
    yield from _test_runs(f"tests/test_shop.py::test_case_{rng.randrange(30)}", rng)
    yield UserCommit("Round refunds to the nearest cent", files, rng.randint(5, 120))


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


def simulate(player: Player, days: int, seed: int = 0, scenes: bool = True) -> Run:
    rng = Random(seed)
    run = Run()
    now = START
    game = Game(GameSettings(play=True, romance=True), clock=lambda: now, seed=seed, stored=False)
    for day in range(1, days + 1):
        for number in range(player.orders):
            now = START + timedelta(days=day - 1, hours=8 * number / player.orders)
            spoken = game.progress.spoken
            happenings = own_work(rng) if player.companion else order(player, rng)
            run.lines.append([said.text for e in happenings for said in game.observe(e).lines])
            run.heard.update(line for line, at in game.progress.heard.items() if at > spoken)
            for scene in game.journal().waiting:
                run.days.setdefault(scene.kind, day)
            if max(meter.jealousy for meter in game.hud()) >= bonds.JEALOUS_AT:
                run.days.setdefault("jealous", day)
            if scenes and (scene := game.next_scene()):
                watch(game, scene, rng)
    run.affinity = {meter.who: meter.affinity for meter in game.hud()}
    return run


def _span(values: list[int | None]) -> str:
    reached = sorted(value for value in values if value is not None)
    if not reached:
        return "never"
    text = f"{statistics.median(reached):g} ({reached[0]}-{reached[-1]})"
    return text if len(reached) == len(values) else f"{text} in {len(reached)} of {len(values)}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the game's pacing.")
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    print("| Player | First scene | Cupid | Confession | Jealousy 0.6 | Mean affinity, day 30 |")
    print("|---|---|---|---|---|---|")
    for player in PLAYERS:
        runs = [simulate(player, 60, seed) for seed in seeds]
        kinds = ("bond", "arrival", "confession", "jealous")
        cells = [_span([run.days.get(kind) for run in runs]) for kind in kinds]
        mean = statistics.mean(a for s in seeds for a in simulate(player, 30, s).affinity.values())
        print(f"| {player.name} | {' | '.join(cells)} | {mean:.2f} |", flush=True)
    print("\n| Player | Lines an order | Orders with a line | Repeats in 100 orders |")
    print("|---|---|---|---|")
    for player in PLAYERS[:2]:
        runs = [simulate(player, 10, seed) for seed in seeds]
        counts = [len(lines) for run in runs for lines in run.lines]
        repeats = sum(times - 1 for run in runs for times in run.heard.values())
        voiced = sum(map(bool, counts)) / len(counts)
        print(f"| {player.name} | {statistics.mean(counts):.1f} | {voiced:.1%} | {repeats} |")


if __name__ == "__main__":
    main()
