"""Chooses the three weaknesses that are on offer, and words each as a labour."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.state.surveys import Dismissals, ModuleRecord, Survey, Weakness, WeaknessKind

ON_OFFER = 3
# An order names this many of a function's faults, so that whoever takes it knows what to catch.
_FAULTS_NAMED = 8


@dataclass(frozen=True)
class _Wording:
    """Who brings a kind of weakness, and its title and order, with gaps for its fields."""

    maiden: str
    title: str
    order: str


_WORDINGS: dict[WeaknessKind, _Wording] = {
    "faults": _Wording(
        "dokimasia",
        "Catch the faults in `{subject}`",
        "Add tests for `{subject}` in {path}. The tests miss {detail}.",
    ),
    "untested": _Wording(
        "dokimasia", "Test `{subject}`", "Add tests for `{subject}` in {path}: {detail}."
    ),
    "flaky": _Wording(
        "dokimasia", "Steady `{subject}`", "Make the test `{subject}` in {path} steady: {detail}."
    ),
    "findings": _Wording("kallos", "Clean {path}", "Clean up {path}, which has {detail}."),
    "tangle": _Wording(
        "techne",
        "Untangle `{subject}`",
        "Refactor `{subject}` in {path}, which has {detail}, into simpler functions.",
    ),
    "todo": _Wording(
        "metis", "Settle a TODO: {subject}", "Do the TODO at {path}:{line}: {subject}"
    ),
    "issue": _Wording("metis", "Close an issue: {subject}", "{detail}"),
    "undocumented": _Wording(
        "mneme", "Document `{subject}`", "Document what `{subject}` in {path} does."
    ),
    "old_doc": _Wording(
        "mneme",
        "Mend {path}, which names `{subject}`",
        "Correct the docs at {path}:{line}, which name `{subject}`: {detail}.",
    ),
}


@dataclass(frozen=True)
class Labour:
    """A weakness as the player sees it. `order` is the text that has the cast mend it."""

    id: str
    kind: WeaknessKind
    maiden: str
    title: str
    detail: str
    path: str
    line: int
    order: str
    subject: str = ""


def maiden_for(kind: WeaknessKind) -> str:
    """Who brings this kind of weakness."""
    return _WORDINGS[kind].maiden


def labour_of(weakness: Weakness) -> Labour:
    """The weakness in words."""
    wording = _WORDINGS[weakness.kind]
    fields = vars(weakness)
    return Labour(
        weakness.id,
        weakness.kind,
        wording.maiden,
        title=wording.title.format_map(fields),
        detail=weakness.detail,
        path=weakness.path,
        line=weakness.line,
        order=wording.order.format_map(fields),
        subject=weakness.subject,
    )


def weaknesses_of(record: ModuleRecord, dismissed: Collection[str]) -> Iterator[Weakness]:
    """The module's weaknesses, with one for each function in which faults survive."""
    yield from record.weaknesses
    by_function = defaultdict(list)
    for monster in record.monsters:
        if monster.id not in dismissed:
            by_function[monster.function].append(monster)
    for function, monsters in by_function.items():
        first = sorted(monsters, key=lambda each: each.line)[:_FAULTS_NAMED]
        named = "; ".join(f"{each.what} on line {each.line}" for each in first)
        joint = ":" if len(first) == len(monsters) else ", such as"
        detail = f"{count(len(monsters), 'planted fault')}{joint} {named}"
        yield Weakness("faults", record.path, monsters[0].line, function, detail, len(monsters))


def offered(survey: Survey, dismissals: Dismissals) -> tuple[Weakness, ...]:
    """Those on offer before that still stand, and new ones in place of the others.

    A new one comes from a maiden who has none on offer, the one who has brought fewest first, and
    is in the code that changes most often.
    """
    settled = {*dismissals.labours, *(gain.id for gain in survey.gains)}
    standing = {each.id: each for each in _standing(survey, dismissals) if each.id not in settled}
    unfinished = {each.path for each in survey.modules if not each.is_hunted}
    chosen = []
    for earlier in survey.labours:
        is_being_measured = earlier.path in unfinished and earlier.id not in settled
        if earlier.id in standing or is_being_measured:
            chosen.append(standing.pop(earlier.id, earlier))

    changes = {each.path: each.changes for each in survey.histories}
    brought = Counter(gain.maiden for gain in survey.gains if gain.kind == "labour")
    waiting = sorted(standing.values(), key=lambda each: (-changes.get(each.path, 0), -each.size))
    while waiting and len(chosen) < ON_OFFER:
        chosen.append(_next(waiting, chosen, brought))
        waiting.remove(chosen[-1])
    return tuple(chosen)


def _standing(survey: Survey, dismissals: Dismissals) -> Iterator[Weakness]:
    dismissed = frozenset(dismissals.monsters)
    in_modules = (each for record in survey.modules for each in weaknesses_of(record, dismissed))
    return (each for each in (*in_modules, *survey.loose) if each.size)


def _next(
    waiting: Sequence[Weakness], chosen: Sequence[Weakness], brought: Counter[str]
) -> Weakness:
    on_offer = Counter(maiden_for(each.kind) for each in chosen)

    def turn(weakness: Weakness) -> tuple[int, int, bool]:
        maiden = maiden_for(weakness.kind)
        return on_offer[maiden], brought[maiden], weakness.kind not in ("faults", "untested")

    return min(waiting, key=turn)
