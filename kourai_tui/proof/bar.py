"""What a change is held to."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.events import Kind, Proof, ProofLine
from kourai_tui.proof.causes import objection

BLIND = "Blind"


@dataclass(frozen=True)
class Bar:
    """All that a proof needs to know beyond its two trees.

    Attributes:
        kind: The kind of change that was asked for; None lets the changed files decide.
        request: The words that asked for it. Code may special-case a value that they name.
        extends_feature: Whether the change goes on from a feature that has not been accepted.
        catches_a_fault: Whether each new test was seen to catch a planted fault already.
    """

    kind: Kind | None = None
    request: str = ""
    extends_feature: bool = False
    catches_a_fault: bool = False

    @property
    def held_to(self) -> Kind | None:
        """The kind whose evidence is needed.

        A fix to a waiting feature's new code has no old behaviour for a witness to fail on.
        """
        return "feature" if self.kind == "fix" and self.extends_feature else self.kind


def blind_lines(proof: Proof) -> tuple[ProofLine, ...]:
    """The proof's Blind line, to be carried into another proof of the same work.

    A blind test that disagreed is not in the diff, so proving the files again would lose it.
    """
    # A stored line need not hold its objection. Then only the proof's sentence is left of it.
    worded = [reason for reason in proof.reasons if reason.startswith("the blind")]
    return tuple(with_objections(line, worded) for line in proof.lines if line.name == BLIND)


def with_objections(blind: ProofLine, sentences: Sequence[str]) -> ProofLine:
    """A Blind line that was stored or sent with its objections in sentences alone, made whole."""
    if blind.objections:
        return blind
    objections = tuple(objection("blind_in_words", sentence=each) for each in sentences)
    return dataclasses.replace(blind, objections=objections)
