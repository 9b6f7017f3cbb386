"""What a result that is not proven leads with, and the approval of a changed behaviour."""

import dataclasses
import typing

import pytest

from kourai_tui.commands.prove_reports import markdown
from kourai_tui.events import Proof, ProofLine
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.project import Project
from kourai_tui.frontends import lines
from kourai_tui.orders import outcome, standing
from kourai_tui.proof import approval, causes
from kourai_tui.proof.next_steps import NEXT_STEPS, next_step
from tests.support.proofs import changed_behaviour, leave_waiting
from tests.support.repos import make_repo


def test_every_cause_has_a_next_step():
    assert set(NEXT_STEPS) == set(typing.get_args(causes.Cause))


@pytest.mark.parametrize(
    ("codes", "begins"),
    [
        (["tests_gone", "catches_no_fault"], "Restore the old test"),
        (["lint_left", "changed_lines_not_run"], "Add tests that run the lines"),
        (["catches_no_fault", "once_caught"], "Add checks"),
        (["tests_gone", "one_newly_fails"], "Fix the code"),
    ],
)
def test_the_next_step_answers_the_first_objection_of_the_most_pressing_cause(codes, begins):
    raised = tuple(map(causes.objection, codes))
    line = ProofLine("Tests", "warn", "", objections=raised)
    proof = Proof("unproven", "fix", causes=causes.causes_of(raised), lines=(line,))
    assert next_step(proof).sentence.startswith(begins)


def test_a_failure_leads_with_its_assertion_and_the_next_step():
    proof = Proof("failed", "fix", ("test_a newly fails",), causes=("lint", "tests_fail"))
    result = outcome.result_of((), (), dataclasses.replace(proof, evidence="assert 1 < 0"))
    step = "Next step: Fix the code, so that the tests pass again."
    assert lines.report(result).startswith(f"Failed: test_a newly fails.\n  assert 1 < 0\n{step}")
    assert f"\n\n    assert 1 < 0\n\n{step}\n" in markdown(result)


def test_an_approval_is_stored_and_lifts_no_other_objection(tmp_path, monkeypatch):
    root = make_repo(tmp_path / "p", {"a.txt": "1\n"})
    flaky = causes.objection("flaky", tests="test_b")
    leave_waiting(root, {"a.txt": "2\n"}, changed_behaviour(monkeypatch, also=(flaky,)))
    standing.approve(Project(root).forge())
    stored = standing.standing_of(Project(root).forge()).result
    assert (stored.verdict, stored.proof.causes) == ("unproven", ("flaky",))
    assert stored.proof.lines[1].summary.startswith("approved by you")
    with pytest.raises(ForgeError, match="no change of behaviour"):
        standing.approve(Project(root).forge())


def test_an_approval_holds_only_for_the_same_values(monkeypatch):
    approved = approval.approve(changed_behaviour(monkeypatch))
    assert (approved.verdict, approved.reasons) == ("proven", ())
    assert approval.carried_over(approved, changed_behaviour(monkeypatch)) == approved
    other = changed_behaviour(monkeypatch, "test_first: 3 → 6")
    assert approval.carried_over(approved, other) == other
