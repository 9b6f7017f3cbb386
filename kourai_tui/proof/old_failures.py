"""Tells the old failures that a fix may be meant for from those that only pass through it."""

import re
from collections.abc import Sequence

from kourai_tui.proof.runners.failures import last_error
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.shape import Shape

# To run code that this many of the passing tests run, and this share of them, singles no test out.
_MANY_TESTS = 20
_LARGE_SHARE = 0.25


def concerned_by(
    shape: Shape, old_failures: Sequence[str], before: TestRun, after: TestRun
) -> tuple[str, ...]:
    """Those of the old failures that run the changed functions.

    Where much of the suite does that, and the change mends no old failure, one must also name
    such a function as it fails, or fail in a new way.
    """
    running = tuple(test for test in old_failures if after.ran(test) & shape.functions)
    if not running:
        return ()
    passed = after.having("passed")
    others = [test for test in passed if after.ran(test) & shape.functions]
    is_common = len(others) >= max(_MANY_TESTS, _LARGE_SHARE * len(passed))
    if not is_common or any(before.status(test) == "failed" for test in passed):
        return running
    names = "|".join(re.escape(part.function.short_name) for part in shape.parts if part.function)
    named = re.compile(rf"\b({names})\(")

    def is_concerned(test: str) -> bool:
        was, now = (run.details.get(test, "") for run in (before, after))
        return bool(named.search(now)) or last_error(was) != last_error(now)

    return tuple(filter(is_concerned, running))
