"""Finds the failures that are old, and those among them that a fix may be meant for."""

import re
from collections.abc import Sequence

from kourai_tui.proof.runners.failures import last_error
from kourai_tui.proof.runners.runs import TestRun, function_of
from kourai_tui.proof.shape import Shape

# Code singles no test out if so many test functions run it, or so many cases and this share of all.
_MANY_TESTS = 20
_LARGE_SHARE = 0.25


def failed_before(test: str, before: TestRun, after: TestRun) -> bool:
    """Whether a failing test failed on the old code too, perhaps under another id."""
    return bool(_former_ids(test, before, after))


def moved_from(test: str, before: TestRun, after: TestRun) -> str:
    """The id that a new test had in another file or package, where it no longer is; else empty."""
    if "::" not in test or test in before.known_tests:
        return ""
    ending = f"::{test.partition('::')[2]}"
    namesakes = (other for other in before.known_tests if other.endswith(ending))
    return next((other for other in namesakes if other not in after.known_tests), "")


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
    is_large_share = len(others) >= max(_MANY_TESTS, _LARGE_SHARE * len(passed))
    is_common = is_large_share or len(set(map(function_of, others))) >= _MANY_TESTS
    if not is_common or any(before.status(test) == "failed" for test in passed):
        return running
    names = "|".join(re.escape(part.function.short_name) for part in shape.parts if part.function)
    named = re.compile(rf"\b({names})\(|: in ({names})$", re.MULTILINE)

    def is_concerned(test: str) -> bool:
        failure = after.details.get(test, "")
        old_errors = [_error_of(former, before) for former in _former_ids(test, before, after)]
        return bool(named.search(failure)) or _error_of(test, after) not in old_errors

    return tuple(filter(is_concerned, running))


def _former_ids(test: str, before: TestRun, after: TestRun) -> list[str]:
    """The ids under which it may have failed on the old code. An id may be made as a test runs."""
    if before.status(test) or after.status(test) != "failed":
        return [test] if before.status(test) == "failed" else []
    kind_of_error = _error_of(test, after).partition(":")[0]
    names = {_lasting_part(each) for each in (test, moved_from(test, before, after)) if each}
    return [
        other
        for other in before.having("failed")
        if _lasting_part(other) in names
        and other not in after.known_tests
        and _error_of(other, before).partition(":")[0] == kind_of_error
    ]


def _error_of(test: str, run: TestRun) -> str:
    return re.sub(r"0x[0-9a-f]+", "", last_error(run.details.get(test, "")))


def _lasting_part(test: str) -> str:
    """The id without its parameters and figures, which may hold a time, a port or an address."""
    return re.sub(r"[\da-f]*\d[\da-f]*", "", function_of(test))
