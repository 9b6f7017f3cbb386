"""Decides which differences a caller could really meet, so that they refute a refactor."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kourai_tui.proof.examples.calls import CallOutcome, ReplayCase, Replayed

# Callers rely on these errors, though no `raise` statement makes them.
_MEANINGFUL_ERRORS = {"KeyError", "ZeroDivisionError"}
# An object that the new code built may lack what the old code looks for in it.
_MISMATCH_ERRORS = {"AttributeError", "NameError", "TypeError", "ImportError", "ReferenceError"}
# What JavaScript makes of input that Python would refuse.
_GARBAGE = re.compile(r"NaN|.undefined|undefined.|\[object Object\]")


def refutes(replayed: Replayed, exact: Replayed | None) -> bool:
    """Whether the case shows a change of behaviour. `exact` is the call that it was made from."""
    case = replayed.case
    old = replayed.old
    new = replayed.new
    if not replayed.differs or case.is_odd or not case.call.is_entry or old.form != new.form:
        return False
    # Stored objects are the new code's. Where the old code makes something else even of the
    # tests' own call, it may just keep its state in another way.
    ends_otherwise = exact is None or (exact.differs and not _refuses_alike(exact))
    is_other_state = ends_otherwise or _is_mismatch(old) or _is_mismatch(new)
    if is_other_state and case.arguments.holds("object"):
        return False
    if old.ending == "returned":
        return not case.edits or not _GARBAGE.search(str(old.result))
    if new.ending == "raised":
        is_otherwise = old.error[0] not in new.error or not old.after.is_like(new.after)
        return old.is_deliberate and new.is_deliberate and is_otherwise
    return old.is_deliberate or not case.edits or old.error[0] in _MEANINGFUL_ERRORS


def may_be_chance(cases: Sequence[Replayed]) -> list[ReplayCase]:
    """The differences that another process might not show: they are worth a second replay.

    A set has another order there. And a value that is drawn once, as at an import, makes every
    call of a function differ that returns anything.
    """
    alike = {each.case.call.target for each in cases if each.is_returned_alike}
    differing = [each for each in cases if each.differs]
    firsts = {each.case.call.target: each for each in reversed(differing)}
    always = [each for target, each in firsts.items() if target not in alike]
    return list(dict.fromkeys(each.case for each in (*filter(_is_reordering, differing), *always)))


def without_chance(cases: Sequence[Replayed], again: Iterable[Replayed]) -> list[Replayed]:
    """Mark as unrepeatable the differences of each function that ended otherwise `again`."""
    unsteady = {each.case.call.target for each in set(again).difference(cases)}
    return [
        replace(each, new=CallOutcome("unrepeatable"))
        if each.differs and each.case.call.target in unsteady
        else each
        for each in cases
    ]


def _is_reordering(replayed: Replayed) -> bool:
    """Whether the two outcomes have the same parts in another order, as a set's order can cause."""
    if replayed.old.ending != replayed.new.ending:
        return False
    old, new = (
        f"{outcome.result}{outcome.after}{outcome.printed}"
        for outcome in (replayed.old, replayed.new)
    )
    return len(old) == len(new) and sorted(old) == sorted(new)


def _refuses_alike(replayed: Replayed) -> bool:
    return replayed.old.is_deliberate and replayed.old.error == replayed.new.error


def _is_mismatch(outcome: CallOutcome) -> bool:
    return not outcome.is_deliberate and not _MISMATCH_ERRORS.isdisjoint(outcome.error)
