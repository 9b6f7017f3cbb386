"""Finds a call that gets the answer of an earlier one, as from a cache whose key is too short."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from kourai_tui.proof.examples import python
from kourai_tui.proof.examples.calls import RecordedCall, ReplayCase, Replayed
from kourai_tui.proof.examples.experiment import Experiment
from kourai_tui.proof.examples.values import NUMBERS, TEXTS, ValueEdit

_MOST_OF_EACH_SOURCE = 15


async def stale_answers(
    experiment: Experiment, base: str, tip: str, results: Sequence[Replayed]
) -> list[Replayed]:
    """The near misses that answer as they did when made alone, and not after the tests' own call.

    Where one of the tests' calls has a new result, the change may be meant to remember.
    """
    usable = [each for each in results if not each.skipped_for and not each.is_new]
    exact = {each.case.call: each for each in usable if not each.case.edits}
    if any(each.differs for each in exact.values()):
        return []
    telling = [each for each in usable if _had_its_own_answer(each, exact)]
    # All cases share a process, so what a module remembers shows already. One is made again, first.
    in_module = [each for each in telling if _repeats_the_answer(each, exact)][:1]
    on_object = [
        *itertools.islice(filter(_keeps_its_object, _borrowing(exact)), _MOST_OF_EACH_SOURCE),
        *[each.case for each in telling if _keeps_its_object(each.case)][:_MOST_OF_EACH_SOURCE],
    ]
    seconds = {replace(case, is_second=True): case for case in on_object}
    cases = [*(each.case for each in in_module), *on_object, *seconds]
    again = await experiment.replay(base, tip, list(dict.fromkeys(cases)))
    again = [each for each in again if not each.skipped_for and _had_its_own_answer(each, exact)]
    right_alone = {each.case for each in again if not each.differs}
    wrong_second = [
        each for each in again if each.case in seconds and _repeats_the_answer(each, exact)
    ]
    return [
        *(each for each in in_module if each.case in right_alone),
        *(each for each in wrong_second if seconds[each.case] in right_alone),
    ]


def _had_its_own_answer(near: Replayed, exact: Mapping[RecordedCall, Replayed]) -> bool:
    """Whether the old code told the near miss from the tests' call."""
    tested = exact.get(near.case.call)
    if not tested or near.old.ending != "returned":
        return False
    return not near.old.result.is_like(tested.old.result)


def _repeats_the_answer(near: Replayed, exact: Mapping[RecordedCall, Replayed]) -> bool:
    earlier = exact[near.case.call].new.result
    return near.new.ending == "returned" and near.new.result.is_like(earlier)


def _borrowing(calls: Collection[RecordedCall]) -> Iterator[ReplayCase]:
    """Each call with one argument as another call of that function has it."""
    for call, other in itertools.permutations(calls, 2):
        pairs = zip(call.arguments.items, other.arguments.items, strict=False)
        for index, (own, theirs) in enumerate(pairs if call.name == other.name else ()):
            if own.kind == theirs.kind and own.kind in NUMBERS + TEXTS and own != theirs:
                yield ReplayCase(call, (ValueEdit((index,), theirs.plain),))


def _keeps_its_object(case: ReplayCase) -> bool:
    """Whether it is a call of a Python method in which only other arguments were varied."""
    call = case.call
    is_method = call.passing[:1] == ("self",) and call.target.path.endswith(python.SUFFIXES)
    return is_method and all(edit.path[0] for edit in case.edits)
