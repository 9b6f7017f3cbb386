"""Connects the examples to a change: which calls are replayed, and the line that they give."""

from kourai_tui.events import ProofLine
from kourai_tui.proof import suspicions
from kourai_tui.proof.causes import objection
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.examples.compare import Examples, judged
from kourai_tui.proof.experiments import plan_for
from kourai_tui.proof.lines import Judged
from kourai_tui.proof.runners.runs import Plan, function_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.verdict import Check

_MOST_TESTS = 12


def tests_reaching(shape: Shape, found: Evidence) -> Plan:
    """The witnesses and the tests that are seen to run a changed function; failing those, all."""
    after = found.after
    reaching = [test for test in after.having("passed") if after.ran(test) & shape.functions]
    tests = list(dict.fromkeys(map(function_of, (*found.witnesses.tests, *reaching))))
    plan = plan_for(tests[:_MOST_TESTS]) if tests else Plan()
    return plan.capped(after)


def line(examples: Examples | None, check: Check) -> list[Judged]:
    """The Examples line, if there is one. Code that was not replayed is read for echoes instead."""
    measured = [Judged(judged(examples, check.kind))] if examples else []
    if check.kind not in ("fix", "feature") or any(each.line.objections for each in measured):
        return measured
    compared = examples.compared if examples else frozenset()
    others = [part for part in check.shape.parts if f"{part.path}::{part.name}" not in compared]
    found = list(suspicions.echoes(check.shape, check.bar.request, others))
    if found:
        raised = objection("repeats_a_test", what=found[0].note)
        return [
            Judged(ProofLine("Examples", "warn", found[0].note, objections=(raised,)), (*found,))
        ]
    return measured
