"""What the Examples experiment found, and the line of the proof that is made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kourai_tui.core.plaintext import count
from kourai_tui.events import Kind, ProofLine
from kourai_tui.proof.causes import objection

_MOST_SHOWN = 4
_SKIPS = {
    "unrepeatable": "not repeatable",
    "unstorable": "could not be stored or loaded",
    "side_effects": "would reach outside the process",
    "slow": "too slow or too large",
}


@dataclass(frozen=True)
class Examples:
    """What replaying showed. Each example is a short text without secrets, the clearest first.

    Attributes:
        differing: `path::name` of the targets whose behaviour was seen to differ.
        compared: Those of the targets whose near misses ran on both versions.
        retyped: Those of the targets that return another type for every call of the tests.
        calls: How many cases showed something.
        differences: How many of them differ.
        shown: Differences, and calls of new functions.
        refuting: The differences that rule out a refactor.
        special_cased: The tests' calls whose input the code singles out.
        equal_to_anything: The calls whose result makes any assertion pass.
        newly_shared: The calls that now get the same list, dict or set every time.
        stale: The calls that now get the answer of an earlier call with other arguments.
        skipped: How many cases showed nothing, for each reason.
        problem: Why nothing was replayed.
    """

    differing: frozenset[str] = frozenset()
    compared: frozenset[str] = frozenset()
    retyped: frozenset[str] = frozenset()
    calls: int = 0
    differences: int = 0
    shown: tuple[str, ...] = ()
    refuting: tuple[str, ...] = ()
    special_cased: tuple[str, ...] = ()
    equal_to_anything: tuple[str, ...] = ()
    newly_shared: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)
    problem: str = ""


def judged(examples: Examples, kind: Kind) -> ProofLine:
    """The Examples line for a change of this kind, with its objections."""
    skips = [
        f"{examples.skipped[reason]} {words}"
        for reason, words in _SKIPS.items()
        if examples.skipped.get(reason)
    ]
    skipped = f"; skipped: {', '.join(skips)}" if skips else ""
    if not examples.calls:
        why = examples.problem or "no call of the changed code could be replayed"
        return ProofLine("Examples", "unmeasured", why + skipped)
    objections = [objection("equals_anything", call=call) for call in examples.equal_to_anything]
    objections += [objection("newly_shared", call=call) for call in examples.newly_shared]
    objections += [objection("stale_answer", example=each) for each in examples.stale]
    if kind == "refactor":
        shown = examples.refuting
        objections += [objection("example_differs", example=each) for each in shown[:1]]
    else:
        suspects = examples.special_cased if kind in ("fix", "feature") else ()
        shown = (*suspects, *examples.shown)
        objections += [objection("only_tested_inputs", example=each) for each in suspects[:1]]
    calls = count(examples.calls, "call")
    if examples.newly_shared:
        summary = f"{calls} replayed; {examples.newly_shared[0]} shares its data with other calls"
    elif examples.stale:
        summary = f"{calls} replayed; a second call gets the answer of the first"
        shown = (*examples.stale, *shown)
    elif kind == "refactor" and not shown:
        summary = f"{calls} replayed, with no difference that a caller would meet"
    elif examples.differences:
        summary = f"another result in {examples.differences} of {calls}"
    elif examples.compared:
        summary = f"{calls} replayed, with no difference"
    else:
        summary = f"{calls} replayed"
    return ProofLine(
        "Examples",
        "warn" if objections else "ok",
        summary + skipped,
        tuple(dict.fromkeys(shown))[:_MOST_SHOWN],
        tuple(objections),
    )
