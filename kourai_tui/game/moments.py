"""Turns engine events into moments: what happened, in the terms that lines are written in."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kourai_tui import events
from kourai_tui.core import cast
from kourai_tui.game.progress import MAIDENS
from kourai_tui.game.script import Facts

SMALL_FILES = 4
SMALL_LINES = 150
_VAGUE = re.compile(
    r"(wip|fixup!|squash!).*|((some|more|minor|small|quick|misc|various|bug) ?)*"
    r"(fix(es|ed)?|updat(e|es|ed)|changes?|stuff|things|tweaks?|clean ?up|te?mp|test)"
    r"( (it|again|stuff|things|bugs?|code|files?))*|\S*",
    re.IGNORECASE,
)
# Moments of failure. Their lines state facts, and nobody jokes until the trouble has passed.
SOBER = frozenset(
    {"red", "tests_broken", "lint_left", "failed", "error", "tampered", "flaky", "accepted_failed"}
)


@dataclass(frozen=True)
class UserCommit:
    """A commit of the user's own. `lines` counts those added and removed."""

    subject: str
    files: tuple[str, ...]
    lines: int


@dataclass(frozen=True)
class Moment:
    """`subjects` are tests or files. How often the first came up this week is the fact `again`."""

    name: str
    facts: Facts = field(default_factory=dict)
    deeds: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()


@dataclass(frozen=True)
class EarlierResults:
    """What earlier events showed: the failing tests, the last lint findings, a tested proof."""

    red: frozenset[str] = frozenset()
    linted: tuple[str, ...] = ()
    findings: int = 0
    tested: bool = False

    def then(self, event: GameEvent) -> EarlierResults:
        match event:
            case events.TestsRan(problem=""):
                return replace(self, red=frozenset(event.failing))
            case events.LintRan():
                return replace(self, linted=event.files, findings=event.remaining)
            case events.Routed():
                return replace(self, findings=0)
            case events.Result() if event.files:
                return replace(self, tested=_tested(event))
        return self


GameEvent = events.Event | UserCommit


def matters(event: GameEvent) -> bool:
    """False for the many events that the game ignores, such as streamed text."""
    return isinstance(
        event,
        events.OrderGiven
        | events.Routed
        | events.StageFinished
        | events.TestsRan
        | events.LintRan
        | events.Result
        | events.Accepted
        | events.Discarded
        | events.Undone
        | UserCommit,
    )


def translate(event: GameEvent, before: EarlierResults) -> list[Moment]:
    """The moments in an event, the most remarkable first."""
    match event:
        case events.OrderGiven(steering=True):
            return [Moment("steered")]
        case events.Routed():
            return _routed(event)
        case events.StageFinished(agent="metis", outcome="done"):
            if event.data.get("edited"):
                return [Moment("plan_edited", deeds=("planned", "plan_read", "plan_edited"))]
            if event.data.get("approved"):
                return [Moment("plan_read", deeds=("planned", "plan_read"))]
            return [Moment("plan", deeds=("planned",))]
        case events.StageFinished(agent="techne", outcome="done"):
            return [Moment("built")]
        case events.TestsRan():
            return _tests(event, before.red)
        case events.LintRan() if event.files:
            facts = {**_files(event.files), "fixed": event.fixed, "left": event.remaining}
            if event.remaining:
                return [Moment("lint_left", facts)]
            facts["fixed"] = event.fixed or (before.findings if event.files == before.linted else 0)
            return [Moment("tidied" if facts["fixed"] else "clean", facts, ("clean",))]
        case events.Result():
            return _result(event)
        case events.Accepted(verdict="failed"):
            return [Moment("accepted_failed", _files(event.files))]
        case events.Accepted() if event.files:
            facts = {**_files(event.files), "partial": event.partial, "verdict": event.verdict}
            tested = before.tested and event.verdict == "proven"
            deeds = ("accepted", "accepted_proven") if tested else ("accepted",)
            return [Moment("accepted", facts, deeds, event.files)]
        case events.Discarded():
            return [Moment("discarded", _files(event.files))]
        case events.Undone():
            return [Moment("undone", _files(event.files))]
        case UserCommit():
            return [_commit(event)]
    return []


def expression(event: GameEvent) -> tuple[str, str] | None:
    """Whose portrait fits this event and with which face, or None to leave it as it is."""
    match event:
        case events.StageStarted() | events.ToolStarted() | events.Delta():
            who, face = event.agent, "focused"
        case events.ToolFinished():
            who, face = event.agent, "focused" if event.ok else "worried"
        case events.Retrying():
            who, face = event.agent, "worried"
        case events.StageFinished():
            who, face = event.agent, "worried" if event.outcome == "stopped" else "neutral"
        case events.OrderGiven():
            who, face = cast.addressee(event.text)[0] or "hephaestus", "focused"
        case events.TestsRan():
            trouble = event.failed or event.problem
            who, face = (
                "dokimasia",
                "worried" if trouble else "happy" if event.passed else "neutral",
            )
        case events.LintRan():
            who, face = "kallos", "focused" if event.remaining else "happy"
        case events.Result() if event.verdict == "failed" or event.status == "error":
            who, face = "hephaestus", "worried"
        case events.Result():
            who, face = "hephaestus", "happy" if event.verdict == "proven" else "neutral"
        case events.Notice(level="error"):
            who, face = "hephaestus", "worried"
        case events.Accepted():
            who, face = "techne", "worried" if event.verdict == "failed" else "happy"
        case events.Discarded() | events.Undone():
            who, face = "techne", "neutral"
        case UserCommit():
            who, face = "mneme", "happy" if described(event.subject) else "neutral"
        case _:
            return None
    return (who, face) if who in cast.CAST else None


def described(subject: str) -> bool:
    words = re.sub(r"^\w+(\([^)]*\))?!?: ", "", subject.strip()).rstrip(".! ")
    return not _VAGUE.fullmatch(words) and len(subject) <= 72


def short_test(test_id: str) -> str:
    return test_id.partition("[")[0].rpartition("::")[2] or test_id


def _files(files: tuple[str, ...]) -> dict[str, str | float]:
    return {"files": len(files), "file": PurePosixPath(files[0]).name if files else ""}


def _routed(event: events.Routed) -> list[Moment]:
    facts: dict[str, str | float] = {
        "kind": event.kind or "",
        "stages": len(event.pipeline),
        **{f"with.{who}": who in event.pipeline for who in MAIDENS},
    }
    return [
        *([Moment("clarified", deeds=("clarified",))] if event.clarified else []),
        *(Moment("dropped", {"who": who}) for who in event.dropped if who in MAIDENS),
        Moment("order", facts),
    ]


def _tests(event: events.TestsRan, red: Collection[str]) -> list[Moment]:
    facts: dict[str, str | float] = {
        "passed": event.passed,
        "failed": event.failed,
        "skipped": event.skipped,
        "seconds": event.seconds,
    }
    if event.problem:
        return [Moment("tests_broken")]
    if event.failed:
        new = [test for test in event.failing if test not in red]
        facts["test"] = short_test(next(iter(new or event.failing), ""))
        facts["still"] = bool(event.failing) and not new
        return [Moment("red", facts, ("fixed",) if event.fixed else (), tuple(new))]
    if event.fixed:
        facts |= {"test": short_test(event.fixed[0]), "fixed": len(event.fixed)}
        return [Moment("fixed", facts, ("green", "fixed"), event.fixed)]
    return [Moment("green", facts, ("green",)) if event.passed else Moment("no_tests")]


def _result(event: events.Result) -> list[Moment]:
    proof = event.proof or events.Proof(event.verdict, "feature")
    if event.status != "done":
        return [Moment("error" if event.status == "error" else "stopped")]
    if event.verdict == "none":
        return [Moment("unchanged")]
    if event.verdict == "failed":
        failing = proof.newly_failing
        return [Moment("failed", {"test": short_test(failing[0]) if failing else ""})]
    if proof.tampering:
        return [Moment("tampered")]
    if proof.flaky:
        return [Moment("flaky", {"test": short_test(proof.flaky[0])})]

    tested, lines = _tested(event), event.added + event.removed
    facts: dict[str, str | float] = {
        **_files(event.files),
        "kind": proof.kind if event.proof else "",
        "added": event.added,
        "removed": event.removed,
        "shrank": max(0, event.removed - event.added),
        "new_tests": len(proof.new_tests),
        "witness": short_test(proof.witnesses[0]) if proof.witnesses else "",
        "old_failures": len(proof.still_failing),
        "lint": proof.lint_introduced,
    }
    if proof.coverage is not None:
        facts["coverage"] = int(proof.coverage * 100 + 1e-6)
    earned = {"succeeded": True, "tests_added": bool(proof.new_tests), "clean_proven": tested}
    found = [Moment(event.verdict, facts, tuple(name for name in earned if earned[name]))]
    if event.commits:
        subject = event.commits[0].text.partition("\n")[0]
        good = described(subject)
        small = lines <= SMALL_LINES * len(event.commits) and all(
            len(commit.files) <= SMALL_FILES for commit in event.commits
        )
        earned = {"described": good, "small": good and small, "recorded": good and tested}
        told: Facts = {
            "subject": subject,
            "length": len(subject),
            "commits": len(event.commits),
            "lines": lines,
            **_files(event.commits[0].files),
        }
        found.append(Moment("message", told, tuple(name for name in earned if earned[name])))
    return found


def _tested(result: events.Result) -> bool:
    """A change to prose is proven without running anything, so it earns less than tested work."""
    return result.verdict == "proven" and result.proof is not None and result.proof.kind != "docs"


def _commit(commit: UserCommit) -> Moment:
    good = described(commit.subject)
    few = 0 < len(commit.files) <= SMALL_FILES
    earned = {
        "shipped": bool(commit.files),
        "one_idea": good and few,
        "described": good,
        "small": good and few and commit.lines <= SMALL_LINES,
    }
    facts: Facts = {
        **_files(commit.files),
        "subject": commit.subject,
        "length": len(commit.subject),
        "lines": commit.lines,
    }
    name = "commit" if good or len(commit.subject) > 72 else "commit_vague"
    deeds = tuple(deed for deed in earned if earned[deed])
    return Moment(name, facts, deeds, commit.files)
