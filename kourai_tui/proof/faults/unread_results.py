"""Finds the results that the change's tests never look at.

Such a test checks something that always holds, or compares the code with itself. It still passes
when the function gives a fixed answer, and when it gives another. A test of a new function may
also hold for want of results, as `all(...)` does, or because it expects just what it passes in.
"""

import itertools
import re
from collections.abc import Awaitable, Callable, Sequence

from kourai_tui.events import Objection
from kourai_tui.proof import lines
from kourai_tui.proof.causes import objection
from kourai_tui.proof.faults.dropped_items import dropped_items
from kourai_tui.proof.faults.kinds import Fault, empty_answer, fixed_answers, given_back
from kourai_tui.proof.languages.source import Token
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.witnesses.findings import Witnesses

Survives = Callable[[Fault], Awaitable[bool]]
_MOST_FUNCTIONS = 2
_CHECKS = re.compile(r"(?i)assert|expect|require|fail|fatal|error")
# Each way to do no work, by the objection to tests that accept it.
_IDLE_ANSWERS = {"only_empty_results": empty_answer, "only_given_back": given_back}


class UnreadResults:
    """The experiment for one fix or feature. Making one blocks.

    Attributes:
        faults: Those that it may try in a compiled language.
    """

    def __init__(self, shape: Shape, parts_run: Sequence[Part], witnesses: Witnesses) -> None:
        called = [part for part in parts_run if part in shape.new_functions_under_test]
        behaving = [part for part in parts_run if part.function or part.undo]
        self._new = list(filter(_answers_of, called))[:_MOST_FUNCTIONS]
        # In a larger change, or one that returns nothing, the tests may well check something else.
        is_small = len(behaving) <= _MOST_FUNCTIONS and all(map(_answers_of, behaving))
        # A test that only makes a call says that a crash is gone, and shows just that.
        claims_more = any(_CHECKS.match(t.text) for test in shape.edited_tests for t in test.tokens)
        # One that never sees the result and still failed at a check is about its effects.
        if witnesses.at_a_check and all(_is_never_read(part, shape) for part in behaving):
            claims_more = False
        self._whole_change = behaving if is_small and claims_more else []
        self._answers = {part: _answers_of(part) for part in (*self._new, *self._whole_change)}
        self._idle: dict[Fault, Objection] = {}
        for part in called[:_MOST_FUNCTIONS]:
            self._idle |= _idle_answers_of(part)
        self._dropped = [each for part in parts_run for each in dropped_items(part)][:1]
        self.faults = [*itertools.chain(*self._answers.values()), *self._idle]

    async def find(self, survives: Survives, one_is_read: bool) -> Objection | None:
        """The first objection to tests that leave a result unread.

        `one_is_read` says that the tests are known to check some result of the change.
        """
        if unread := await self._unread(survives, one_is_read):
            return objection("result_unread", functions=lines.some_of(part.name for part in unread))
        for fault, raised in self._idle.items():
            if await survives(fault):
                return raised
        for each in self._dropped:
            if await survives(each.made_up) and not await survives(each.aborting):
                return objection("drop_unread", place=f"{each.made_up.path}:{each.made_up.line}")
        return None

    async def _unread(self, survives: Survives, one_is_read: bool) -> Sequence[Part]:
        """A new function that a test calls, or all that changed, if no result of theirs matters."""

        async def is_unread(part: Part) -> bool:
            first, second = self._answers[part]
            return await survives(first) and await survives(second)

        for part in self._new:
            if await is_unread(part):
                return (part,)
        for part in self._whole_change:
            if one_is_read or part in self._new or not await is_unread(part):
                return ()
        return self._whole_change


def _is_never_read(part: Part, shape: Shape) -> bool:
    """Whether the new and edited tests name the function only to call it and drop its result."""
    name = part.function.short_name if part.function else part.name
    uses = [token for test in shape.edited_tests for token in test.tokens if token.text == name]
    return all(map(_is_called_and_dropped, uses))


def _is_called_and_dropped(name: Token) -> bool:
    node = name.node
    while node and node.parent and node.end_byte == node.parent.end_byte:  # as in `module.name`
        node = node.parent
    call = node.parent if node else None
    if not (call and call.type.startswith("call")):
        return False
    around = call.parent.parent if call.parent and "await" in call.parent.type else call.parent
    return around is not None and around.type == "expression_statement"


def _idle_answers_of(part: Part) -> dict[Fault, Objection]:
    assert part.function
    return {
        site.fault(): objection(code, functions=part.name)
        for code, sites_in in _IDLE_ANSWERS.items()
        for site in sites_in(part.source, part.function)
    }


def _answers_of(part: Part) -> list[Fault]:
    sites = fixed_answers(part.source, part.function) if part.function else []
    return [site.fault() for site in sites]
