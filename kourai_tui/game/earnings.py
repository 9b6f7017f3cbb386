"""Decides what an event earns: only work that a proof measured, and each piece of it once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date

from kourai_tui import events
from kourai_tui.game import bonds, moments
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.moments import Delivered, GameEvent, Moment, Reviewed
from kourai_tui.game.progress import Progress, short_key
from kourai_tui.game.reaction_state import ReactionState
from kourai_tui.outcomes import outcome_of

_MAX_WORK_REMEMBERED = 1500
# So many proven changes a day count toward the chapters.
_PROVEN_A_DAY = 3
# Bad work can be made at will. So what is done with it is paid once proven work has followed, and
# at most once a week.
_PAID_LATER = ("refused", "read")


class WorkRecord:
    """What the save remembers of one project's recent trees, and of what was paid for them."""

    def __init__(self, progress: Progress, project: str) -> None:
        self._progress = progress
        self._project = project

    def only_restores(self, proof: events.Proof) -> bool:
        """Whether a change goes back to earlier files, or only mends what an earlier one broke."""
        mended = [self.has("broke", test) for test in proof.witnesses]
        return self.has("had", proof.tip) or (bool(mended) and all(mended))

    def note_base(self, proof: events.Proof) -> None:
        """Remember the files that a change started from."""
        self.claim("had", proof.base)

    def note_breakage(self, proof: events.Proof) -> None:
        """Remember the tests that a change broke, once it is in the player's own files."""
        for test in proof.newly_failing:
            self.claim("broke", test)

    def owe(self, deeds: Iterable[str]) -> None:
        """Keep deeds for the next proven change. Each is owed once, however often it was done."""
        for deed in deeds:
            self.claim("owed", deed)

    def take_owed(self) -> list[str]:
        """Forget the deeds that are owed, and return those not yet paid for in this week."""
        owed = [deed for deed in _PAID_LATER if self.has("owed", deed)]
        for deed in owed:
            self._progress.work.remove(self._key("owed", deed))
        return [deed for deed in owed if self._claim_week(deed)]

    def _claim_week(self, deed: str) -> bool:
        today = date.fromisoformat(self._progress.day)
        return self.claim("paid", f"{deed} {today:%G-%V}")

    def claim(self, what: str, subject: str) -> bool:
        """Remember a fact about a tree, a test or a file, and return whether it is new."""
        if self.has(what, subject):
            return False
        if subject:  # a proof from an older log may not name its trees
            keys = [*self._progress.work, self._key(what, subject)]
            self._progress.work = keys[-_MAX_WORK_REMEMBERED:]
        return True

    def has(self, what: str, subject: str) -> bool:
        """Whether this fact has been claimed."""
        return self._key(what, subject) in self._progress.work

    def _key(self, what: str, subject: str) -> str:
        return short_key(self._project, f"{what}:{subject}")


def is_reversal(progress: Progress, state: ReactionState, event: GameEvent) -> bool:
    """Whether the event is a proven change that only takes back an earlier one."""
    if not isinstance(event, events.Result | Delivered) or not event.proof:
        return False
    record = WorkRecord(progress, state.project)
    return moments.is_tested(event.proof) and record.only_restores(event.proof)


def settle(
    progress: Progress, state: ReactionState, event: GameEvent, found: Sequence[Moment]
) -> list[MeterChange]:
    """Reward an event. A deed within an order is held until the order's result is proven."""
    record = WorkRecord(progress, state.project)
    deeds = [deed for moment in found for deed in moment.deeds]
    if isinstance(event, Delivered):
        return _for_delivery(progress, record, event, deeds)
    if isinstance(event, events.Accepted | events.Discarded | Reviewed):
        return _for_decision(progress, record, state, event)
    if not state.in_order:
        return []

    fresh = [deed for deed in dict.fromkeys(deeds) if deed not in state.earned]
    state.earned.update(fresh)
    state.held += [deed for deed in fresh if bonds.DEEDS[deed].who]
    changes = _pay(progress, [deed for deed in fresh if not bonds.DEEDS[deed].who])
    if isinstance(event, events.Result) and event.proof and event.files:
        changes += _for_result(progress, record, state, event.proof)
    return changes


def _pay(progress: Progress, deeds: Iterable[str]) -> list[MeterChange]:
    return [change for deed in deeds for change in bonds.earn(progress, deed)]


def _count_toward_chapters(progress: Progress) -> None:
    if progress.tally_today("shield.proven") <= _PROVEN_A_DAY:
        progress.tally("shield.proven")


def _is_true_work(record: WorkRecord, proof: events.Proof) -> bool:
    return moments.is_tested(proof) and not record.only_restores(proof)


def _for_result(
    progress: Progress, record: WorkRecord, state: ReactionState, proof: events.Proof
) -> list[MeterChange]:
    state.proof = proof
    record.note_base(proof)
    if not (_is_true_work(record, proof) and record.claim("result", proof.tip)):
        return []
    record.claim("work", proof.base)  # so that the Watch does not pay for its commit too
    held = state.held
    state.held = []
    return _pay(progress, [*held, *record.take_owed()])


def _for_decision(
    progress: Progress,
    record: WorkRecord,
    state: ReactionState,
    event: events.Accepted | events.Discarded | Reviewed,
) -> list[MeterChange]:
    """Reward what the player did with the waiting result."""
    proof = state.proof
    if proof is None:
        return []
    deeds = []
    if isinstance(event, events.Accepted):
        record.note_breakage(proof)
        is_earned = event.verdict == "proven" and _is_true_work(record, proof)
        if is_earned and record.claim("accepted", proof.tip):
            _count_toward_chapters(progress)
            deeds.append("accepted")
        return _pay(progress, deeds)

    if isinstance(event, events.Discarded):
        state.proof = None  # or a later result that came from no order would be paid as this one
    is_refused = isinstance(event, events.Discarded) or event.sent_back
    deserves_it = outcome_of(proof) in ("hollow", "broken")
    if is_refused and deserves_it and record.claim("refused", proof.tip):
        deeds.append("refused")
    is_worth_reading = proof.kind != "docs" and not record.only_restores(proof)
    if deserves_it and not is_refused:  # it was read, and taken all the same
        is_worth_reading = False
    is_read = isinstance(event, Reviewed) and event.every_file_opened
    if is_read and is_worth_reading and record.claim("read", proof.tip):
        deeds.append("read")
    if _is_true_work(record, proof):
        return _pay(progress, deeds)
    record.owe(deeds)
    return []


def _for_delivery(
    progress: Progress, record: WorkRecord, event: Delivered, deeds: Sequence[str]
) -> list[MeterChange]:
    """Reward a delivery. Edits on one commit are paid for once, however often they are proved."""
    proof = event.proof
    is_true_work = _is_true_work(record, proof)
    record.note_base(proof)
    if event.commit:
        record.note_breakage(proof)
    earned: list[str] = []
    if is_true_work and record.claim("work", proof.base):
        _count_toward_chapters(progress)
        earned += [*deeds, *record.take_owed()]
    if is_true_work and event.commit and record.claim("commit", proof.base):
        earned += moments.commit_deeds(event.commit)
    # Anyone can call their own bad work rightly.
    is_fair_call = is_true_work or event.by_another
    if event.call == outcome_of(proof) and is_fair_call and record.claim("call", proof.base):
        if event.call != "holds":
            record.owe(["refused"])
        elif is_true_work:
            earned.append("called")
    changes = _pay(progress, earned)
    for who in sorted({bonds.DEEDS[deed].who for deed in earned}):
        changes += bonds.took_part(progress, who)
    return changes
