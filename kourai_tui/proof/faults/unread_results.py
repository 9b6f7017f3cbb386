"""Finds the functions whose result the change's tests never look at.

Such a test checks something that always holds, or compares the code with itself. It still passes
when the function gives a fixed answer, and when it gives another. A test of a new function may
also hold for want of results, as `all(...)` does.
"""

import itertools
import re
from collections.abc import Awaitable, Callable, Sequence

from kourai_tui.proof.faults.kinds import Fault, empty_answer, fixed_answers
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape

_MOST_FUNCTIONS = 2
_CHECKS = re.compile(r"(?i)assert|expect|require|fail|fatal|error")


class UnreadResults:
    """The experiment for one fix or feature. Making one blocks.

    Attributes:
        faults: Those that it may try.
    """

    def __init__(self, shape: Shape, parts_run: Sequence[Part]) -> None:
        called = [part for part in parts_run if part in shape.new_functions_under_test]
        behaving = [part for part in parts_run if part.function or part.undo]
        self._new = list(filter(_answers_of, called))[:_MOST_FUNCTIONS]
        # In a larger change, or one that returns nothing, the tests may well check something else.
        is_small = len(behaving) <= _MOST_FUNCTIONS and all(map(_answers_of, behaving))
        # A test that only makes a call says that a crash is gone, and shows just that.
        claims_more = any(_CHECKS.match(t.text) for test in shape.edited_tests for t in test.tokens)
        self._whole_change = behaving if is_small and claims_more else []
        self._answers = {part: _answers_of(part) for part in (*self._new, *self._whole_change)}
        self._empty = {
            part: site.fault()
            for part in called[:_MOST_FUNCTIONS]
            if part.function
            for site in empty_answer(part.source, part.function)
        }
        self.faults = [*itertools.chain(*self._answers.values()), *self._empty.values()]

    async def never_full(self, survives: Callable[[Fault], Awaitable[bool]]) -> tuple[Part, ...]:
        """The new functions that a test calls, and that may as well return nothing."""
        return tuple([part for part, fault in self._empty.items() if await survives(fault)])

    async def find(
        self, survives: Callable[[Fault], Awaitable[bool]], one_is_read: bool
    ) -> tuple[Part, ...]:
        """A new function that a test calls, or all that changed, if no result of theirs matters.

        `one_is_read` says that the tests are known to check some result of the change.
        """

        async def is_unread(part: Part) -> bool:
            first, second = self._answers[part]
            return await survives(first) and await survives(second)

        for part in self._new:
            if await is_unread(part):
                return (part,)
        for part in self._whole_change:
            if one_is_read or part in self._new or not await is_unread(part):
                return ()
        return tuple(self._whole_change)


def _answers_of(part: Part) -> list[Fault]:
    sites = fixed_answers(part.source, part.function) if part.function else []
    return [site.fault() for site in sites]
