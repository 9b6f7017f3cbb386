"""Sorts the candidates that do not pass on the old code by how they fail there."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Language
from kourai_tui.proof.runners.failures import raised_at
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.witnesses.candidates import Candidates


@dataclass(frozen=True)
class OldCodeFailures:
    """How some tests failed on one tree.

    Attributes:
        messages: Those that failed with a message of their own, each with it.
        lacking_a_name: Those that may only lack something that the change adds.
        at_a_check: Those with a message that failed at a check, and not by a crash.
    """

    messages: Mapping[str, str]
    lacking_a_name: Sequence[str]
    at_a_check: Sequence[str]


def failures_in(run: TestRun, tests: Sequence[str], candidates: Candidates) -> OldCodeFailures:
    """Sort those of the tests that did not pass in a run."""
    experiments = candidates.experiments
    messages = {}
    lacking_a_name = []
    never_ended = []
    is_troubled = run.problem or run.failed_unlike(experiments.after)
    for test in tests:
        status = run.status(test)
        if status == "failed":
            message = run.details.get(run.holder(test) or "", "")
        elif status is None and is_troubled:
            message = _why_absent(run)
        else:
            if status is None and test in candidates.within_new_code:
                lacking_a_name.append(test)
            continue
        if _lacks_a_new_name(test, message, run, experiments):
            if candidates.is_new_or_edited(test):
                lacking_a_name.append(test)
        elif status:
            messages[test] = message
        else:
            never_ended.append(test)
    if not messages and _died_unseen(run, experiments.after):
        # It did so in the first new test that it did not report.
        died_in = list(filter(candidates.is_new_or_edited, never_ended))[:1]
        messages = dict.fromkeys(died_in, _why_absent(run))
    languages = experiments.shape.languages or {Language()}
    at_a_check = [
        test for test, text in messages.items() if not all(each.crashed(text) for each in languages)
    ]
    return OldCodeFailures(messages, lacking_a_name, at_a_check)


def _died_unseen(run: TestRun, after: TestRun) -> bool:
    """Whether the run ended in a test that the runner could not name."""
    if run.hits is not None:  # pytest names the test that was running
        return False
    return bool(run.problem) or any("::" not in test for test in run.failed_unlike(after))


def _why_absent(run: TestRun) -> str:
    files = [text for test, text in run.details.items() if "::" not in test]
    return "\n".join([run.output, *files])


def _lacks_a_new_name(test: str, message: str, run: TestRun, experiments: Experiments) -> bool:
    """Whether a failure may only say that the code lacks something that the change adds."""
    if experiments.before.status(test) == "failed" or experiments.before.problem:
        return False
    if test not in run.outcomes and experiments.did_not_build(run):
        return True
    for language in experiments.shape.languages:
        if language.build_error.search(message):
            return True
        for found in language.missing_name.finditer(message):
            names = experiments.shape.new_names.intersection(found.groups())
            if names and not _is_asked_for_by_the_program(names, message):
                return True
    return False


def _is_asked_for_by_the_program(names: Collection[str], failure: str) -> bool:
    """Whether the old code itself uses a name that it lacks, which is a crash like any other."""
    path, code = raised_at(failure)
    is_in_the_program = roles.role(path) == "source" and not path.startswith(("/", "."))
    return is_in_the_program and not set(names).isdisjoint(re.findall(r"\w+", code))
