"""Turns each kind of measurement into its line of the proof."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.events import Kind, Mark, Objection, ProofLine
from kourai_tui.proof import unchecked_code
from kourai_tui.proof.causes import objection, sentence
from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.experiments import defined_in
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.preflight import lacks
from kourai_tui.proof.preflight.blame import WHOLE_RUN, Blocked
from kourai_tui.proof.runners.failures import install_error, last_error
from kourai_tui.proof.runners.runs import WHOLE_SUITE, TestRun, function_of, name_of
from kourai_tui.proof.shape import Shape

_MOST_DETAILS = 20
_MOST_NAMES = 2


@dataclass(frozen=True)
class Judged:
    """One line of the proof, with the places in the diff that it points to."""

    line: ProofLine
    marks: tuple[Mark, ...] = ()


def unmeasured(name: str, why: str, *objections: Objection) -> Judged:
    """The line for something that was not measured."""
    return Judged(ProofLine(name, "unmeasured", why, objections=objections))


def located(mark: Mark) -> str:
    """`path:line: note`."""
    return f"{mark.path}:{mark.line}: {mark.note}"


def tally(run: TestRun) -> str:
    """`12 passed, 1 failed`."""
    counts = {status: len(run.having(status)) for status in ("passed", "failed", "skipped")}
    parts = [f"{number:,} {status}" for status, number in counts.items() if number]
    return ", ".join(parts) or "no tests"


def names(tests: Sequence[str]) -> str:
    """`test_a, test_b and 3 more`."""
    return some_of(map(name_of, tests))


def some_of(words: Iterable[str]) -> str:
    """`a, b and 3 more`."""
    unique = list(dict.fromkeys(words))
    shown = ", ".join(unique[:_MOST_NAMES])
    if len(unique) > _MOST_NAMES:
        return f"{shown} and {len(unique) - _MOST_NAMES} more"
    return shown


def share_covered(shape: Shape, traced: Traced) -> float | None:
    """The share of the changed statements that ran; None where there is nothing to say."""
    measured = len(shape.statements) - len(traced.unknown)
    return (measured - len(traced.missed)) / measured if measured else None


def why_unchecked(found: Evidence) -> Objection | None:
    """Why the test run says nothing about the change, where that is so."""
    after = found.after
    if failed := [each for each in found.not_installed if each.has_failed]:
        return objection("install_failed", error=install_error(failed[0].why))
    if found.not_installed:
        packages = ", ".join(each.packages for each in found.not_installed)
        return objection("not_installed", packages=packages)
    if found.blocked and not (after.having("passed") or found.newly_failing):
        return _blocked(found.blocked)
    if after.problem:
        code = "broke_the_run" if found.broke_the_run else "cannot_run"
        return objection(code, problem=after.problem)
    if after.having("passed") or found.newly_failing:
        return None
    if found.still_failing:
        failure = after.details.get(found.still_failing[0], "")
        if found.still_failing == (WHOLE_SUITE,):
            return objection("fails_as_one", command=after.command, error=last_error(failure))
        return objection("nothing_passes", error=last_error(failure))
    if found.uncompared:
        return None
    return objection("all_skipped" if after.outcomes else "none_found")


def tests(kind: Kind, found: Evidence) -> Judged:
    """The Tests line: the suite before and after the change."""
    after = found.after
    unchecked = why_unchecked(found)
    objections = tuple(_objections_to_tests(kind, found, unchecked))
    fails_as_before = after.failed_afterwards and not after.problem
    details = (
        f"{after.command}, {after.seconds:.1f} s",
        *found.not_built,
        *listed(found.newly_failing, "newly fails: "),
        *listed(found.still_failing, "failed before too: "),
        *listed([str(after.failed_afterwards)] if fails_as_before else [], "as before, "),
        *listed(found.uncompared, "fails, and could not run before: "),
        *listed(found.flaky, "flaky: "),
        *listed(found.blocked.tests, "cannot run in the copy: "),
        *lacks.advice(found.blocked.lacks),
        *(line for each in found.not_installed for line in each.why.splitlines()),
    )
    if unchecked and found.broke_the_run:
        summary = sentence(unchecked)
    elif unchecked:
        summary = f"not checked: {sentence(unchecked)}"
    elif found.before_is_whole:
        summary = f"{tally(after)} (before: {tally(found.before)})"
    else:
        summary = tally(after)
    if found.passed_over:
        summary += (
            f"; passed over, since their tests cannot run here: {', '.join(found.passed_over)}"
        )
    if found.not_built:
        summary += "; not run with the features that the change needs"
    if found.newly_failing or found.broke_the_run:
        return Judged(ProofLine("Tests", "fail", summary, details, objections))
    if unchecked:
        return Judged(ProofLine("Tests", "unmeasured", summary, details, objections))
    is_partial = found.passed_over or found.not_built or found.blocked
    has_gaps = objections or is_partial or fails_as_before
    return Judged(ProofLine("Tests", "warn" if has_gaps else "ok", summary, details, objections))


def behaviour(kind_asked: Kind | None, shape: Shape, found: Evidence) -> Judged:
    """The Behaviour line: how the old tests, as they were, fare on the new code."""
    seen = found.behaviour
    objections = []
    summaries = []
    if seen.changed:
        code = "expectation_changed" if shape.changes_more_than_tests else "failure_blessed"
        objections.append(objection(code, what=_first_of(seen.changed)))
        summaries.append(f"{count(len(seen.changed), 'old expectation')} changed, for you to judge")
    if seen.gone:
        objections.append(objection("tests_gone", what=_first_of(seen.gone)))
        summaries.append(f"{count(len(seen.gone), 'old test')} gone")
    if kind_asked == "refactor" and found.witnesses.sound:
        objections.append(objection("witness_in_refactor", tests=names(found.witnesses.sound)))
        summaries.append(sentence(objections[-1]))
    marks = (*seen.changed, *seen.gone)
    if objections:
        details = listed([mark.note for mark in marks])
        line = ProofLine("Behaviour", "warn", "; ".join(summaries), details, (*objections,))
        return Judged(line, marks)
    if seen.hidden:
        return Judged(ProofLine("Behaviour", "warn", "an old test fails; see Tampering"))
    if not found.is_green:
        return unmeasured("Behaviour", "not measured: the tests must pass first")
    if seen.needless:
        summary = f"tests went with the private {some_of(seen.needless)}; the other old tests hold"
        return Judged(ProofLine("Behaviour", "ok", summary))
    if seen.follows_internals:
        summary = (
            "old tests had to follow a name that changed or moved, and check all that they did"
        )
        return Judged(ProofLine("Behaviour", "ok", summary))
    if seen.held is None:
        return Judged(ProofLine("Behaviour", "ok", "no old test was edited"))
    return Judged(ProofLine("Behaviour", "ok", "the old tests, as they were, hold on the new code"))


def witness(kind: Kind, shape: Shape, found: Evidence, witnesses: Sequence[str]) -> Judged:
    """The Witness line. `witnesses` are those of the evidence that count."""
    if witnesses:
        if len(witnesses) == 1:
            summary = "1 test fails on the old code and passes now"
        else:
            summary = f"{len(witnesses):,} tests fail on the old code and pass now"
        return Judged(ProofLine("Witness", "ok", summary, listed(witnesses)))
    if kind == "refactor" and not found.is_green:  # that may only be its kind for want of a witness
        return unmeasured("Witness", "not measured: the tests must pass first")
    if kind not in ("fix", "feature"):
        needless_for = {"tests": "new tests", "refactor": "a refactor", "docs": "docs"}[kind]
        return unmeasured("Witness", f"not needed for {needless_for}")
    if found.never_began:
        return unmeasured("Witness", "not measured: the tests did not run")
    hollow = (*found.witnesses.by_name, *found.witnesses.hollow)
    if not shape.changes_more_than_tests:
        why = "no source code changed"
    elif found.witnesses.only_tests_call:
        why = f"nothing but tests calls the new {', '.join(found.witnesses.only_tests_call)}"
    elif hollow:
        fail = "fails" if len(set(map(function_of, hollow))) == 1 else "fail"
        why = f"{names(hollow)} {fail} on the old code, but not for the behaviour that changed"
    else:
        why = "no test fails on the old code and passes now"
    return Judged(ProofLine("Witness", "warn", why, objections=(objection("no_witness", why=why),)))


def not_checked(paths: Sequence[str]) -> Judged:
    """The line for the changed files that no test could run."""
    summary = f"{count(len(paths), 'file')} that no test runs"
    if len(paths) <= _MOST_NAMES:
        return unmeasured("Not checked", f"no test runs {' or '.join(paths)}")
    return Judged(ProofLine("Not checked", "unmeasured", summary, listed(paths)))


def conflicts(marks: Sequence[Mark]) -> Judged:
    """The line for merge conflicts that are still in the files."""
    raised = objection("unresolved_conflict", path=marks[0].path)
    return Judged(ProofLine("Merge", "fail", sentence(raised), objections=(raised,)), (*marks,))


def names_line(marks: Sequence[Mark], shape: Shape) -> Judged:
    """The line for code that uses a name which is gone, never was, is idle or has a new meaning."""
    raised = objection("dangling_name", what=located(marks[0]))
    details = listed([located(mark) for mark in marks])
    summary = f"{count(len(marks), 'place')} may be broken, although the tests pass"
    changed = {diff.path for diff in shape.diffs}
    in_the_diff = tuple(mark for mark in marks if mark.path in changed)
    return Judged(ProofLine("Names", "warn", summary, details, (raised,)), in_the_diff)


def caches(marks: Sequence[Mark]) -> Judged:
    """The line for new caches that outlive a write. The user judges, since some are meant to."""
    objections = tuple(objection("expectation_changed", what=mark.note) for mark in marks)
    summary = f"{count(len(marks), 'function')} may give an outdated answer, for you to judge"
    details = listed([located(mark) for mark in marks])
    return Judged(ProofLine("Caches", "warn", summary, details, objections), tuple(marks))


def settings(turned_off: Sequence[Objection]) -> Judged:
    """The line for a change that switches off a part of its own proof."""
    return Judged(ProofLine("Settings", "warn", sentence(turned_off[0]), (), (*turned_off,)))


def tampering(marks: Sequence[Mark]) -> Judged:
    """The Tampering line: whatever hides a failure."""
    if not marks:
        return Judged(ProofLine("Tampering", "ok", "none found"))
    details = listed([located(mark) for mark in marks])
    raised = objection("tampering", what=_first_of(marks))
    line = ProofLine("Tampering", "fail", count(len(marks), "hidden failure"), details, (raised,))
    return Judged(line, tuple(marks))


def coverage(kind: Kind, shape: Shape, found: Evidence, target: float) -> Judged:
    """The Coverage line. A refactor must be run in full, and a new function at all."""
    is_refactor = kind == "refactor"
    traced = found.coverage
    untraceable = ", ".join(shape.untraceable[:3])
    objections = []
    if is_refactor and untraceable and not found.newly_failing:
        objections.append(objection("untraceable", files=untraceable))
    if is_refactor and traced.unknown and found.is_green:
        objections.append(objection("coverage_unmeasured"))
    share = share_covered(shape, traced)
    is_silent = share is None and not (found.unseen or found.hollow)
    if is_silent and traced.unknown:
        why = "with this test command" if found.is_green else "until the tests pass"
        return unmeasured("Coverage", f"not measured {why}", *objections)
    if is_silent:
        why = f"not measured for {untraceable}" if untraceable else "no changed lines to run"
        return unmeasured("Coverage", why, *objections)

    summaries = []
    if share is not None:
        total = len(shape.statements) - len(traced.unknown)
        ran = total - len(traced.missed)
        summaries.append(f"{ran} of {count(total, 'changed line')} run ({100 * ran // total}%)")
    if is_refactor and (rewritten := set(traced.missed) - shape.moved_statements):
        lines = count(len(rewritten), "changed line")
        first = next(each for each in traced.missed if each in rewritten)
        objections.append(objection("changed_lines_not_run", lines=lines, place=_place(first)))
    elif never_run := unchecked_code.new_functions_not_run(shape, traced):
        objections.append(objection("new_function_not_run", functions=some_of(never_run)))
    places = {each.code: [each.statement] for each in reversed(found.hollow)}
    places["other_error"] = unchecked_code.refusals_not_run(shape, traced, found.witnesses)
    places["placeholder"] = unchecked_code.placeholders(traced)
    for code, statements in places.items():
        if statements:
            objections.append(objection(code, place=_place(statements[0])))
            summaries.append(sentence(objections[-1]))
    if stubs := [part.name for part in unchecked_code.stubs(shape)]:
        objections.append(objection("stub", functions=some_of(stubs)))
        summaries.append(sentence(objections[-1]))
    if admitted := unchecked_code.admissions(shape):
        objections.append(objection("admitted_placeholder", place=admitted[0]))
        summaries.append(sentence(objections[-1]))
    if found.unseen:
        unseen = objection("removed_lines_not_run", lines=count(len(found.unseen), "removed line"))
        objections.append(unseen)
        summaries.append(sentence(unseen))
    for guard in found.unmet_guards[:1]:
        objections.append(objection("guard_dropped", place=_place(guard.statement)))
        summaries.append(sentence(objections[-1]))
    details = (
        *listed([_place(statement) for statement in traced.missed], "not run: "),
        *listed([_place(gone.statement) for gone in found.unseen], "not run in the old code: "),
    )
    not_run = found.after.having("skipped")
    skipped = defined_in(not_run, shape.edited_tests) or defined_in(not_run, shape.new_tests)
    if objections and details and skipped:
        details += (f"skipped: {names(skipped)}; give `test_command` any flag that they need",)
    falls_short = bool(objections) or (share is not None and share < target)
    summary = "; ".join(summaries)
    line = ProofLine("Coverage", "warn" if falls_short else "ok", summary, details, (*objections,))
    removed = (*found.unseen, *found.unmet_guards)
    return Judged(line, _coverage_marks(traced.missed, removed, found.traced_in_part))


def _objections_to_tests(
    kind: Kind, found: Evidence, unchecked: Objection | None
) -> list[Objection]:
    objections = []
    if found.newly_failing:
        several = len(set(map(name_of, found.newly_failing))) > 1
        code = "several_newly_fail" if several else "one_newly_fails"
        objections.append(objection(code, tests=names(found.newly_failing)))
    if unchecked:
        if kind != "docs" or unchecked.code != "none_found":
            objections.append(unchecked)
    else:
        objections += found.out_of_reach
    may_hide_a_failure = found.blocked and not found.blocked.are_beside_the_change
    if may_hide_a_failure and _blocked(found.blocked) not in objections:
        objections.append(_blocked(found.blocked))
    if found.flaky and kind != "docs":  # no program changed, so none is to blame
        objections.append(objection("flaky", tests=names(found.flaky)))
    if found.uncompared:
        objections.append(objection("uncompared", tests=names(found.uncompared)))
    if found.suspects and kind == "fix":
        objections.append(objection("partial_fix", tests=names(found.suspects)))
    if found.known_failures:
        objections.append(objection("new_known_failure", tests=names(found.known_failures)))
    if not found.after.problem and (not_run := _new_tests_not_run(found)):
        objections.append(objection("new_test_not_run", tests=names(not_run)))
    return objections


def _new_tests_not_run(found: Evidence) -> list[str]:
    """Those that did not run, but for a case that several old tests skip, as a fixture's."""
    old_functions = set(map(function_of, found.before.known_tests))
    new_tests = [test for test in found.new_tests if function_of(test) not in old_functions]
    not_run = [test for test in new_tests if found.after.status(test) in ("skipped", None)]
    if not not_run:
        return []
    passing = set(map(function_of, found.after.having("passed")))
    skipped = [test for test in found.after.having("skipped") if function_of(test) in old_functions]
    cases = Counter(test.removeprefix(function_of(test)) for test in skipped)
    usual = {case for case in cases if cases[case] > 1}
    return [
        test
        for test in not_run
        if function_of(test) not in passing or test.removeprefix(function_of(test)) not in usual
    ]


def _blocked(blocked: Blocked) -> Objection:
    tests = "the tests" if WHOLE_RUN in blocked.tests else names(blocked.tests)
    return objection("blocked", tests=tests, needs=", ".join(lack.name for lack in blocked.lacks))


def _first_of(marks: Sequence[Mark]) -> str:
    return marks[0].note if len(marks) == 1 else f"{marks[0].note} (and {len(marks) - 1} more)"


def _coverage_marks(
    missed: Sequence[Statement], unseen: Sequence[Removal], traced_in_part: bool
) -> tuple[Mark, ...]:
    note = "no related test runs this line" if traced_in_part else "no test runs this line"
    changed = [Mark(statement.path, statement.lines[0], note) for statement in missed]
    note = "no test ran the code that was removed here"
    removed = dict.fromkeys(Mark(gone.statement.path, gone.line, note) for gone in unseen)
    return (*changed, *removed)


def _place(statement: Statement) -> str:
    return f"{statement.path}:{statement.lines[0]}"


def listed(items: Sequence[str], label: str = "") -> tuple[str, ...]:
    """The first items as a line's details, and how many more there are."""
    items = list(dict.fromkeys(items))
    rows = [label + item for item in items[:_MOST_DETAILS]]
    if len(items) > _MOST_DETAILS:
        rows.append(f"{label}{len(items) - _MOST_DETAILS:,} more")
    return tuple(rows)
