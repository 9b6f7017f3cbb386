"""What to do about each cause that keeps a change from being proven."""

from dataclasses import dataclass
from typing import Literal

from kourai_tui.events import Proof
from kourai_tui.proof.causes import OBJECTIONS, Cause

_DETAILS_SENT = 20


@dataclass(frozen=True)
class NextStep:
    """One thing to do, which the review does on one key.

    Attributes:
        sentence: For the reader of a result, whoever made the change.
        label: A few words beside the key.
        action: `order` sends `request` back to the agents.
    """

    sentence: str
    label: str
    action: Literal["order", "measure", "approve"] = "order"
    request: str = ""


# The most pressing cause comes first.
NEXT_STEPS: dict[Cause, NextStep] = {
    "stale": NextStep("Measure it again, with /prove.", "measure again", "measure"),
    "tests_fail": NextStep(
        "Fix the code, so that the tests pass again.",
        "have it fixed",
        request="Make the failing tests pass by mending the code. Do not weaken a test.",
    ),
    "tampering": NextStep(
        "Take back what hides the failure, and fix the code instead.",
        "have it redone",
        request="Take back the edits that hide a failure, and mend the code instead.",
    ),
    "environment": NextStep(
        "Install or grant what is missing, then measure again.", "measure again", "measure"
    ),
    "behaviour_changed": NextStep(
        "Approve the new behaviour if you meant it, or restore the old.", "approve", "approve"
    ),
    "unfinished": NextStep(
        "Finish the change, unless what is left has another cause.",
        "have it finished",
        request="Finish the work: deal with what is still failing or undone.",
    ),
    "no_tests": NextStep(
        "Add tests that run the change, or name yours in `test_command`.",
        "ask for tests",
        request="Add tests that run the change and check its results, and see that they run.",
    ),
    "no_witness": NextStep(
        "Add a test that fails without the change and passes with it.",
        "ask for a test",
        request="Add a test that fails on the old code, at a check of the behaviour that changed.",
    ),
    "weak_tests": NextStep(
        "Add checks that would fail if the changed lines were wrong.",
        "ask for better tests",
        request="Strengthen the tests, so that they fail if the changed lines are wrong.",
    ),
    "types": NextStep(
        "Fix the new type errors.", "have them fixed", request="Mend the causes of the type errors."
    ),
    "lint": NextStep(
        "Fix the new lint findings.",
        "have them fixed",
        request="Mend the causes of the lint findings. Do not silence them.",
    ),
    "blind": NextStep(
        "Judge whether the code or the blind test has read the order rightly.",
        "have it looked into",
        request="A test written from the order alone disagrees with the code. If the test has "
        "read the order rightly, mend the code. Otherwise change nothing and say why.",
    ),
    "flaky": NextStep("Measure again, and mend the test if it recurs.", "measure again", "measure"),
}
_RUN_THE_LINES = NextStep(
    "Add tests that run the lines that no test runs.",
    "ask for tests",
    request="Add tests that run the lines that no test runs, and check what they do.",
)
_RESTORE_THE_TEST = NextStep(
    "Restore the old test, unless you meant to drop what it checked.",
    "have it restored",
    request="Restore what the old tests checked, unless the order asks to drop that behaviour.",
)
# The objections that need something other than the usual step for their cause.
_STEPS_BY_OBJECTION = {
    "tests_gone": _RESTORE_THE_TEST,
    "once_caught": _RESTORE_THE_TEST,
    "example_differs": NextStep(
        "Restore the old result. If you meant the new one, approve it.", "approve", "approve"
    ),
    "only_tested_inputs": NextStep(
        "Make the code follow a rule, unless this very input was asked for.",
        "have it redone",
        request="Replace the special case for the tests' input with the general rule.",
    ),
    "dangling_name": NextStep(
        "Mend the code at that place, and add a test that would have shown the fault.",
        "have it mended",
        request="Mend the code at each place below, and add a test that shows the fault.",
    ),
    "other_versions": NextStep(
        "Add --install, so that each commit runs with its own dependencies.",
        "measure again",
        "measure",
    ),
    "blind_not_written": NextStep(
        "Mend that and measure again, or leave out --blind.", "measure again", "measure"
    ),
    "fails_as_one": NextStep(
        "Mend what fails, or give a `test_command` that reports each test. Then measure again.",
        "measure again",
        "measure",
    ),
    "untraceable": NextStep(
        "Read that diff yourself, since no test can prove it. Tests of its output still help.",
        "ask for tests",
        request="Add tests that pin the output of the files that cannot be traced.",
    ),
    "edits_not_run": _RUN_THE_LINES,
    "new_function_not_run": _RUN_THE_LINES,
    "changed_lines_not_run": _RUN_THE_LINES,
    "removed_lines_not_run": _RUN_THE_LINES,
}


def steps_for(proof: Proof) -> list[NextStep]:
    """A step for each of the proof's causes, the most pressing first."""
    codes = [raised.code for line in proof.lines for raised in line.objections]
    first_of = {OBJECTIONS[code].cause: code for code in reversed(codes) if code in OBJECTIONS}
    return [
        _STEPS_BY_OBJECTION.get(first_of.get(cause, ""), step)
        for cause, step in NEXT_STEPS.items()
        if cause in proof.causes
    ]


def next_step(proof: Proof) -> NextStep | None:
    """The step for the proof's most pressing cause; None if it has none."""
    return next(iter(steps_for(proof)), None)


def follow_up(proof: Proof, step: NextStep) -> str:
    """The order that takes the step, with what the proof found."""
    rows = [step.request, "", "The proof found:", *(f"- {reason}" for reason in proof.reasons)]
    for line in proof.lines:
        if line.objections:
            rows += [f"- {line.name}: {detail}" for detail in line.details[:_DETAILS_SENT]]
    if proof.evidence:
        rows += ["", proof.evidence]
    return "\n".join(rows)
