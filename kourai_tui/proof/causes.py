"""Why a change is not proven: each objection's code, its cause and its sentence.

Code decides by the code or the cause. The sentence is made here, for people, and never searched.
"""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kourai_tui.events import Objection, Proof, ProofLine

Cause = Literal[
    "tests_fail",
    "environment",
    "no_tests",
    "no_witness",
    "weak_tests",
    "behaviour_changed",
    "tampering",
    "lint",
    "types",
    "flaky",
    "blind",
    "stale",
    "unfinished",
]


@dataclass(frozen=True)
class Meaning:
    """What an objection's code stands for. `sentence` has a gap for each of its facts."""

    cause: Cause
    sentence: str


OBJECTIONS = {
    "one_newly_fails": Meaning("tests_fail", "{tests} newly fails"),
    "several_newly_fail": Meaning("tests_fail", "{tests} newly fail"),
    "broke_the_run": Meaning("tests_fail", "{problem}"),
    "cannot_run": Meaning("environment", "{problem}"),
    "nothing_passes": Meaning("environment", "no test passes, before or after ({error})"),
    "fails_as_one": Meaning(
        "environment", "`{command}` fails before and after, and names no test's result ({error})"
    ),
    "blocked": Meaning(
        "environment", "{tests} cannot run in the private copy, for want of {needs}"
    ),
    "install_failed": Meaning("environment", "the dependencies could not be installed ({error})"),
    "not_installed": Meaning("environment", "the tests need an install of {packages}"),
    "other_versions": Meaning(
        "environment", "the commit ran with your checkout's packages, and asks for others"
    ),
    "lint_cannot_run": Meaning("environment", "lint was not checked: {problem}"),
    "all_skipped": Meaning("no_tests", "every test was skipped"),
    "none_found": Meaning("no_tests", "no tests were found"),
    "language_untested": Meaning(
        "no_tests",
        "no {language} tests are known to have run, and {path} changed (see `test_command`)",
    ),
    "outside_package": Meaning(
        "no_tests", "only the tests of {folder} ran, and {path} lies outside it"
    ),
    "new_file_not_run": Meaning("no_tests", "pytest did not run the new tests in {path}"),
    "new_known_failure": Meaning("unfinished", "the new {tests} is marked as failing"),
    "new_test_not_run": Meaning("no_tests", "the new {tests} did not run"),
    "no_witness": Meaning("no_witness", "no witness: {why}"),
    "checks_nothing": Meaning("weak_tests", "the new {tests} checks nothing"),
    "check_never_runs": Meaning("weak_tests", "the new check at {place} never runs"),
    "check_is_caught": Meaning("weak_tests", "the test catches its own failure at {place}"),
    "check_is_vacuous": Meaning("weak_tests", "the new check at {place} has no item to check"),
    "check_is_unheard": Meaning("weak_tests", "the test passes even if its check at {place} fails"),
    "test_leaves_early": Meaning("weak_tests", "a new test fails unless it leaves at {place}"),
    "error_is_a_slip": Meaning("weak_tests", "the error at {place} comes from a missing name"),
    "other_error": Meaning("weak_tests", "the test gets its error from elsewhere than {place}"),
    "tests_gone": Meaning("weak_tests", "{what}"),
    "once_caught": Meaning("weak_tests", "the edited tests no longer notice {fault}"),
    "catches_no_fault": Meaning("weak_tests", "the tests do not notice {fault}"),
    "misses_most_faults": Meaning("weak_tests", "the tests miss {share} faults, such as {fault}"),
    "result_unread": Meaning("weak_tests", "the new tests pass whatever {functions} returns"),
    "only_empty_results": Meaning(
        "weak_tests", "the new tests pass if {functions} always returns an empty result"
    ),
    "only_given_back": Meaning(
        "weak_tests", "the new tests pass if {functions} only gives its argument back"
    ),
    "drop_unread": Meaning(
        "weak_tests", "the tests do not check what becomes of an item that fails at {place}"
    ),
    "only_fallback": Meaning(
        "weak_tests", "the attempt at {place} fails in every test, so only its fallback is checked"
    ),
    "edits_unnoticed": Meaning("weak_tests", "the tests still pass with {edits} undone"),
    "edits_not_run": Meaning("weak_tests", "no test runs {edits}"),
    "new_function_not_run": Meaning("weak_tests", "no test runs the new {functions}"),
    "repeats_a_test": Meaning("weak_tests", "{what}"),
    "untraceable": Meaning("weak_tests", "tests cannot be traced into {files}"),
    "coverage_unmeasured": Meaning(
        "weak_tests", "coverage was not measured with this test command"
    ),
    "changed_lines_not_run": Meaning("weak_tests", "the tests do not run {lines}, as at {place}"),
    "guard_dropped": Meaning("weak_tests", "no test meets the early exit that went from {place}"),
    "removed_lines_not_run": Meaning("weak_tests", "no test ran {lines}"),
    "expectation_changed": Meaning(
        "behaviour_changed", "behaviour changed, for you to judge: {what}"
    ),
    "failure_blessed": Meaning(
        "behaviour_changed", "a failing test was edited to pass, for you to judge: {what}"
    ),
    "witness_in_refactor": Meaning(
        "behaviour_changed", "not a refactor, since {tests} fails on the old code"
    ),
    "example_differs": Meaning("behaviour_changed", "not a refactor, since {example}"),
    "newly_shared": Meaning(
        "behaviour_changed", "{call} now shares one list, dict or set with every call like it"
    ),
    "stale_answer": Meaning(
        "behaviour_changed", "a second call now gets the answer of the first: {example}"
    ),
    "only_tested_inputs": Meaning(
        "weak_tests", "the code special-cases its tests' input: {example}, and nothing near it"
    ),
    "equals_anything": Meaning("weak_tests", "{call} returns a value that is equal to anything"),
    "checks_turned_off": Meaning("weak_tests", "the change itself turns off {what}, in {path}"),
    "tampering": Meaning("tampering", "{what}"),
    "lint_left": Meaning("lint", "lint left over: {findings}"),
    "type_errors": Meaning("types", "the types do not check: {findings}"),
    "types_cannot_run": Meaning("environment", "types were not checked: {problem}"),
    "flaky": Meaning("flaky", "flaky: {tests} both passed and failed on the same code"),
    "blind_disagrees": Meaning(
        "blind", 'the blind test "{test}" disagrees with the code, for you to judge'
    ),
    "blind_not_written": Meaning("environment", "the blind tests were not written: {problem}"),
    "blind_in_words": Meaning("blind", "{sentence}"),
    "files_changed": Meaning("stale", "the proof is stale, since your files changed after it"),
    "unresolved_conflict": Meaning("unfinished", "a merge conflict is unresolved in {path}"),
    "left_unfinished": Meaning("unfinished", "{why}"),
    "placeholder": Meaning("unfinished", "{place} is only a placeholder, which no test runs"),
    "admitted_placeholder": Meaning("unfinished", "the comment at {place} admits a placeholder"),
    "stub": Meaning("unfinished", "the new {functions} does nothing with its arguments"),
    "dangling_name": Meaning("unfinished", "{what}"),
    "uncompared": Meaning("unfinished", "{tests} fails, and no test could run on the old code"),
    "partial_fix": Meaning("unfinished", "the fix may be partial: {tests} runs it and still fails"),
}


def objection(code: str, **facts: str) -> Objection:
    """An objection of one of the kinds in `OBJECTIONS`."""
    return Objection(code, facts)


def sentence(raised: Objection) -> str:
    """The objection in words."""
    return OBJECTIONS[raised.code].sentence.format_map(raised.facts)


def causes_of(objections: Iterable[Objection]) -> tuple[Cause, ...]:
    """The cause of each, without repeats."""
    return tuple(dict.fromkeys(OBJECTIONS[raised.code].cause for raised in objections))


def with_other_versions(proof: Proof) -> Proof:
    """A proof as it stands if the commit's own versions of packages were not installed."""
    doubt = objection("other_versions")
    line = ProofLine("Packages", "warn", sentence(doubt), objections=(doubt,))
    causes = [cause for cause in proof.causes if cause not in ("tests_fail", "environment")]
    return dataclasses.replace(
        proof,
        verdict="unproven",
        reasons=(sentence(doubt), *proof.reasons),
        causes=(*causes_of([doubt]), *causes),
        lines=(line, *proof.lines),
    )


def gone_stale(proof: Proof) -> Proof:
    """The proof as it stands once the files that it is about have changed."""
    stale = objection("files_changed")
    summary = "measured before your edits; /prove measures again"
    return dataclasses.replace(
        proof,
        verdict="unproven" if proof.verdict == "proven" else proof.verdict,
        reasons=(sentence(stale), *proof.reasons),
        causes=(*causes_of([stale]), *proof.causes),
        lines=(ProofLine("Stale", "warn", summary, objections=(stale,)), *proof.lines),
    )
