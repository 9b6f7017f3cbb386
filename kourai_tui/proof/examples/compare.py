"""Compares the old and the new code on the tests' calls and on near misses of them."""

import asyncio
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kourai_tui.forge.folder import remove
from kourai_tui.proof.examples import javascript, python, wording
from kourai_tui.proof.examples.calls import RecordedCall, ReplayCase, Replayed, Target
from kourai_tui.proof.examples.change_text import ChangeText
from kourai_tui.proof.examples.experiment import Experiment, Recorder
from kourai_tui.proof.examples.findings import Examples, judged
from kourai_tui.proof.examples.literals import Literals
from kourai_tui.proof.examples.near_misses import in_turn, near_misses
from kourai_tui.proof.examples.refutation import may_be_chance, refutes, without_chance
from kourai_tui.proof.examples.stale_answers import stale_answers
from kourai_tui.proof.examples.suspicion import is_special_cased
from kourai_tui.proof.examples.values import NUMBERS
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.trial import Trial
from kourai_tui.state import keys

__all__ = ["Examples", "Target", "cases_of", "compare", "conclude", "judged", "why_not_replayed"]

_RECORDERS: tuple[Recorder, ...] = (python, javascript)
_MOST_EXACT_CALLS = 120
_MOST_NEAR_MISSES = 480
_VARIED_CALLS_OF_A_FUNCTION = 5
_NEAR_MISSES_OF_A_CALL = 100
_FEWEST_OF_A_CALL = 16
_MOST_EXAMPLES = 4


async def compare(
    trial: Trial,
    base: str,
    tip: str,
    targets: Sequence[Target],
    tests: Plan,
    request: str,
    recorded: Sequence[bytes] | None = None,
) -> Examples:
    """Record the calls that `tests` make to the targets, vary them, and replay them on both trees.

    `request` is the words of the order or the commit. `recorded` has the rows of the JavaScript
    targets' calls, where a run with probes wrote them already.
    """
    groups = [
        (recorder, [target for target in targets if target.path.endswith(recorder.SUFFIXES)])
        for recorder in _RECORDERS
    ]
    groups = [(recorder, own) for recorder, own in groups if own]
    if not groups:
        return Examples(problem="no Python or JavaScript function changed")
    if problem := await why_not_replayed(trial):
        return Examples(problem=problem)
    replayed: list[Replayed] = []
    stale: list[Replayed] = []
    literals: dict[Target, Literals] = {}
    unstorable = 0
    folder = trial.copy.scratch / f"examples-{tip[:12]}"
    for recorder, own in groups:
        text = await asyncio.to_thread(ChangeText, trial.project.store, base, tip, own)
        literals |= text.literals
        experiment = Experiment(trial, recorder, text.sources, folder)
        remove(folder)
        folder.mkdir(parents=True)
        try:
            if recorder is javascript and recorded is not None:
                calls = await asyncio.to_thread(experiment.read_calls, recorded, own)
            else:
                calls = await experiment.record(tip, own, tests)
            cases = await asyncio.to_thread(cases_of, calls, text)
            results = await experiment.replay(base, tip, cases)
            doubtful = may_be_chance(results)
            again = await experiment.replay(base, tip, doubtful, hash_seed=2) if doubtful else []
            replayed += without_chance(results, again)
            stale += await stale_answers(experiment, base, tip, results)
        finally:
            remove(folder)
        unstorable += experiment.unstorable
    found = await asyncio.to_thread(conclude, replayed, literals, request, unstorable)
    return dataclasses.replace(found, stale=_clearest(stale, keys.masker())[:1])


async def why_not_replayed(trial: Trial) -> str:
    """Why no near miss may be run here; empty if they may."""
    if trial.project.in_place or not await asyncio.to_thread(trial.is_confined):
        return "not replayed, since that needs a private copy and a sandbox"
    return ""


def cases_of(calls: Sequence[RecordedCall], text: ChangeText) -> list[ReplayCase]:
    """The calls to replay, and then their near misses. Each function gets its share of both."""
    by_function: dict[tuple[str, str], list[RecordedCall]] = defaultdict(list)
    for call in sorted(calls, key=text.rank):
        by_function[call.target.id, call.name].append(call)
    groups = [by_function[key] for key in sorted(by_function)]
    exact = list(in_turn([map(ReplayCase, group) for group in groups]))[:_MOST_EXACT_CALLS]
    firsts = {call for group in groups for call in group[:_VARIED_CALLS_OF_A_FUNCTION]}
    varied = [case for case in exact if case.call in firsts]
    varied = varied[: _MOST_NEAR_MISSES // _FEWEST_OF_A_CALL]
    near = []
    for call in (case.call for case in varied):
        most = min(_NEAR_MISSES_OF_A_CALL, _MOST_NEAR_MISSES // len(varied))
        others = by_function[call.target.id, call.name][:_MOST_EXACT_CALLS]
        near.append(near_misses(call, text.literals[call.target].telling, others, most))
    # Should the steps run out, the calls that matter most have had some near misses.
    rest = [case for case in exact if case not in varied]
    return [*varied, *in_turn([rest, in_turn(near)])]


def conclude(
    replayed: Sequence[Replayed], literals: Mapping[Target, Literals], request: str, unstorable: int
) -> Examples:
    """What the replayed cases show. `unstorable` counts the calls that could not be recorded."""
    skipped = Counter(each.skipped_for for each in replayed if each.skipped_for)
    skipped["unstorable"] += unstorable
    usable = [each for each in replayed if not each.skipped_for]
    exact = {each.case.call: each for each in usable if not each.case.edits}
    near = [each for each in usable if each.case.edits]
    refuting = [each for each in usable if refutes(each, exact.get(each.case.call))]
    changed = [each for each in exact.values() if each.differs]
    differences = [each for each in usable if each.differs]
    new_calls = [each for each in exact.values() if each.is_new and each.case.call.is_own]
    gullible = [each for each in exact.values() if each.new.equals_anything]
    gullible = [each for each in gullible if not each.old.equals_anything]
    sharing = [each for each in exact.values() if each.new.is_shared and each.case.call.is_entry]
    sharing = [each for each in sharing if each.old.is_known and not each.old.is_shared]
    # Near misses of a call whose result changed show how far the change reaches.
    changed_calls = {each.case.call for each in changed}
    further = [each for each in near if each.differs and each.case.call in changed_calls]
    hide = keys.masker()
    return Examples(
        differing=_targets_of([*changed, *refuting]),
        compared=_targets_of(each for each in near if each.old.ending == "returned"),
        retyped=_retyped(list(exact.values())),
        calls=len(usable),
        differences=len(differences),
        shown=_clearest([*changed, *new_calls, *further, *refuting], hide),
        refuting=_clearest(refuting, hide),
        special_cased=_clearest(_special_cased(exact, near, literals, request), hide),
        equal_to_anything=tuple(wording.call_text(each.case, hide) for each in gullible[:1]),
        newly_shared=tuple(wording.call_text(each.case, hide) for each in sharing[:1]),
        skipped=+skipped,
    )


def _special_cased(
    exact: Mapping[RecordedCall, Replayed],
    near: Sequence[Replayed],
    literals: Mapping[Target, Literals],
    request: str,
) -> list[Replayed]:
    near_by_call = defaultdict(list)
    for each in near:
        near_by_call[each.case.call].append(each)
    tested = list(exact.values())
    return [
        each
        for call, each in exact.items()
        if is_special_cased(each, near_by_call[call], literals[call.target], tested, request)
    ]


def _retyped(exact: Sequence[Replayed]) -> frozenset[str]:
    """The targets whose own calls all return another type, neither of them nothing."""
    other: list[Replayed] = []
    same: list[Replayed] = []
    for each in exact:
        kinds = {each.old.result.kind, each.new.result.kind}
        is_other_kind = len(kinds) > 1 and kinds != set(NUMBERS)
        is_newly_lazy = each.new.is_iterator and not each.old.is_iterator
        both_return = each.old.ending == each.new.ending == "returned"
        if each.case.call.is_own and both_return and "none" not in kinds:
            (other if is_other_kind or is_newly_lazy else same).append(each)
    return _targets_of(other) - _targets_of(same)


def _targets_of(cases: Iterable[Replayed]) -> frozenset[str]:
    return frozenset(each.case.call.target.id for each in cases)


def _clearest(cases: Sequence[Replayed], hide: wording.Hide) -> tuple[str, ...]:
    """A few examples: one of each function in turn, the tests' own and short ones first."""
    turns = Counter[str]()
    ranked = []
    for each in sorted(cases, key=_obscurity):
        ranked.append((turns[each.case.call.name], each))
        turns[each.case.call.name] += 1
    ranked.sort(key=lambda row: row[0])
    texts = [wording.example(each, hide) for _, each in ranked[: 2 * _MOST_EXAMPLES]]
    return tuple(dict.fromkeys(texts))[:_MOST_EXAMPLES]


def _obscurity(replayed: Replayed) -> tuple[bool, bool, bool, bool, int]:
    case = replayed.case
    size = sum(len(str(value)) for _, _, value in case.passed)
    is_error = replayed.new.ending == "raised"
    return bool(case.edits), not replayed.differs, case.is_odd, is_error, size
