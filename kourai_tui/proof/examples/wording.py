"""Writes a case as a short example, such as `total([1, 2]): 2 → 3`."""

from collections.abc import Callable

from kourai_tui.core.plaintext import inert
from kourai_tui.proof.examples.calls import CallOutcome, ReplayCase, Replayed
from kourai_tui.proof.examples.values import Value

_CALL_CHARS = 70
_OUTCOME_CHARS = 44
_CONTEXT_CHARS = 12
# Go and Rust tell only these two apart.
_FAILURES = {"returned error": "gives an error", "panic": "panics"}
Hide = Callable[[str], str]


def example(replayed: Replayed, hide: Hide) -> str:
    """The call with its old and new outcome, or with its only one. `hide` masks secrets."""
    old = replayed.old
    new = replayed.new
    call = call_text(replayed.case, hide)
    if replayed.is_repeat:
        call += " once more"
    if not replayed.differs:
        return f"{call} → {_short(hide(_ending(new)), _OUTCOME_CHARS)}"
    if old.error[:1] != new.error[:1] or not old.result.is_like(new.result):
        before = _ending(old)
        after = _ending(new)
    elif old.printed != new.printed:
        call += " prints"
        before = repr(old.printed)
        after = repr(new.printed)
    else:
        call += f" {_ending(new)} and leaves" if new.error else " leaves"
        pairs = zip(old.after.items, new.after.items, strict=False)
        changed = [(one, other) for one, other in pairs if not one.is_like(other)]
        before, after = map(str, changed[0] if changed else (old.after, new.after))
    before, after = _from_where_they_part(hide(before), hide(after))
    return f"{call}: {_short(before, _OUTCOME_CHARS)} → {_short(after, _OUTCOME_CHARS)}"


def call_text(case: ReplayCase, hide: Hide) -> str:
    """The call, much as it would be written."""
    name = case.call.name
    shown = []
    for parameter, passing, value in case.passed:
        if passing != "self":
            shown.append(str(value) if passing == "position" else f"{parameter}={value}")
        elif _says_what_it_is(value) and len(str(value)) <= _OUTCOME_CHARS:
            name = f"{_short(hide(str(value)), _OUTCOME_CHARS)}.{name.rpartition('.')[2]}"
    return f"{name.removesuffix('.__init__')}({_short(hide(', '.join(shown)), _CALL_CHARS)})"


def _says_what_it_is(receiver: Value) -> bool:
    return receiver.kind == "variant" or (receiver.kind == "object" and bool(receiver.items))


def _ending(outcome: CallOutcome) -> str:
    if not outcome.error:
        return str(outcome.result)
    return _FAILURES.get(outcome.error[0], f"raises {outcome.error[0]}")


def _from_where_they_part(before: str, after: str) -> tuple[str, str]:
    """Both texts, less a shared beginning that would leave no room for the difference."""
    shared = 0
    while shared < min(len(before), len(after)) and before[shared] == after[shared]:
        shared += 1
    if shared < _OUTCOME_CHARS - _CONTEXT_CHARS:
        return before, after
    start = shared - _CONTEXT_CHARS
    return "…" + before[start:], "…" + after[start:]


def _short(text: str, limit: int) -> str:
    text = inert(text).replace("\n", " ").encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"
