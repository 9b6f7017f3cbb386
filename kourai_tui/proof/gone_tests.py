"""Finds the old tests that no longer run, and tells them from those that live on in a new form."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kourai_tui.proof.added_tests import is_renamed_in_place
from kourai_tui.proof.experiments import (
    Experiments,
    defined_in,
    definitions_of,
)
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import TestDefinition, literals_in
from kourai_tui.proof.runners.runs import Plan, file_of, function_of
from kourai_tui.proof.shape import source_of

_VALUES_FOR_EACH_LOST = 8
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[dqrsv]")
_MOST_PLACEHOLDERS = 3
_FAILURE_MESSAGE = re.compile(r'\b[tb]\.(?:Error|Fatal|Log)f?\("((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True)
class GoneTests:
    """Compares the tests that ran before a change with those that run after it.

    Attributes:
        plan: The tests that were run on the new code.
    """

    experiments: Experiments
    plan: Plan

    def find(self, explained: Collection[str]) -> dict[str, str]:
        """Each test function that lost cases, with what became of it, but for the `explained`."""
        return {
            function: "has fewer cases" if self._cases_now[function] else "no longer runs"
            for function in sorted(self._missing.keys() - set(explained))
            if not self._lives_on(function)
        }

    @functools.cached_property
    def _cases_before(self) -> Counter[str]:
        """How many cases of each test function should have run again."""
        before = self.experiments.before
        after = self.experiments.after
        files_run = {file_of(test) for test in after.outcomes if "::" in test}
        cases = Counter[str]()
        for test in before.known_tests:
            expected = self.plan.takes(test) and before.status(test) != "skipped"
            file_did_not_load = after.status(test) == "failed" and test not in after.outcomes
            file_loads_now = "::" not in test and test in files_run
            if expected and not file_did_not_load and not file_loads_now:
                cases[function_of(test)] += 1
        return cases

    @functools.cached_property
    def _cases_now(self) -> Counter[str]:
        outcomes = self.experiments.after.outcomes
        return Counter(function_of(test) for test in outcomes if outcomes[test] != "skipped")

    @functools.cached_property
    def _missing(self) -> Counter[str]:
        return self._cases_before - self._cases_now

    @functools.cached_property
    def _arrivals(self) -> list[str]:
        """The function of each case that is new."""
        return list((self._cases_now - self._cases_before).elements())

    def _lives_on(self, function: str) -> bool:
        """Whether a test that no longer runs under its id was renamed, moved or merged."""
        shape = self.experiments.shape
        arrivals = self._arrivals
        old = definitions_of(function, shape.old_tests)
        still_defined = definitions_of(function, shape.new_tests)
        if not old or (still_defined and not defined_in(arrivals, still_defined)):
            # Its id is made as it runs, from a title or a file's name.
            is_subtest = bool(old) or not self._is_written_out(function)
            is_outnumbered = len(arrivals) >= self._missing.total()
            return is_subtest and is_outnumbered and self._is_not_skipped(function)
        heirs = [each for test in arrivals for each in definitions_of(test, shape.new_tests)]
        if any(is_renamed_in_place(each, heir, shape) for each in old for heir in heirs):
            return True
        kept = self._values_in_heirs
        if kept is None:
            return False
        is_outnumbered = len(defined_in(arrivals, still_defined)) >= len(self._lost_cases(old))
        titles = self._lost_cases(old) if is_outnumbered else []
        return any(_are_kept(_without_titles(checked_values(each), titles), kept) for each in old)

    def _lost_cases(self, definitions: Sequence[TestDefinition]) -> list[str]:
        """The ids that these tests no longer give, such as those of Go's subtests."""
        return defined_in(self._missing, definitions)

    @functools.cached_property
    def _values_in_heirs(self) -> set[str] | None:
        """The literals of the tests that are new, edited or moved; None if there are none."""
        shape = self.experiments.shape
        arrivals = self._arrivals
        unedited = [each for each in shape.new_tests if each.tokens in shape.old_test_code]
        edited = shape.edited_tests
        heirs = {each for test in arrivals for each in definitions_of(test, unedited)}
        for test in defined_in(self.experiments.after.having("passed"), edited):
            heirs.update(definitions_of(test, edited))
        files = {definition.path for definition in heirs}
        if len(defined_in(arrivals, shape.new_tests)) < len(arrivals):
            # Their titles are made as they run, as from the rows of a table.
            programs = [diff for diff in shape.tests if source_of(diff.path, diff.new)]
            files.update(diff.path for diff in programs)
        if not files:
            return None
        return {value for path in files for value in self._literals_now(path, heirs)}

    def _is_written_out(self, function: str) -> bool:
        """Whether the id is that of a test function in a file that did not change."""
        file = file_of(function)
        return file.endswith(".py") and not self.experiments.shape.changes_test_file(file)

    def _is_not_skipped(self, function: str) -> bool:
        return self.experiments.after.status(function) != "skipped"

    def _literals_now(self, path: str, heirs: Collection[TestDefinition]) -> set[str]:
        """The literals in a test file's new or edited tests, and in its other added lines."""
        diff = next(each for each in self.experiments.shape.tests if each.path == path)
        source = source_of(path, diff.new)
        assert source
        as_they_were = self.experiments.shape.old_test_code
        nodes = [each.node for each in heirs if each.path == path]
        nodes += [
            each.node
            for each in source.statements
            if not diff.touched.isdisjoint(each.lines) and each.tokens not in as_they_were
        ]
        values = (value for node in nodes for value in literals_in(source.language, node))
        return set(map(_without_indentation, values))


def checked_values(definition: TestDefinition) -> set[str]:
    """The literals in a test, but for its title and the messages with which a Go test fails."""
    language = language_of(definition.path)
    assert language
    values = map(_without_indentation, literals_in(language, definition.node))
    title = definition.name.strip("'\"`")
    messages = set(_FAILURE_MESSAGE.findall(text(definition.node)))
    return {value for value in set(values) - messages if value.replace("\\", "").strip() != title}


def _without_titles(values: set[str], tests: Collection[str]) -> set[str]:
    """The values that are not the name of one of these subtests; all, if those are its inputs."""
    titles = {title for test in tests for title in test.partition("::")[2].split("/")[1:]}
    return {value for value in values if value.replace(" ", "_") not in titles} or values


def _are_kept(values: set[str], kept: set[str]) -> bool:
    """Whether a test's literals live on. Planted faults judge the loss of a few among many."""
    lost = [value for value in values - kept if not any(_can_give(each, value) for each in kept)]
    return len(lost) <= len(values) // _VALUES_FOR_EACH_LOST


def _can_give(template: str, value: str) -> bool:
    """Whether a text with placeholders, as a table of cases has, spells most of the value."""
    fixed = _PLACEHOLDER.split(template)
    if not 1 < len(fixed) <= _MOST_PLACEHOLDERS + 1 or 2 * len("".join(fixed)) < len(value):
        return False
    return bool(re.fullmatch(".+".join(map(re.escape, fixed)), value))


def _without_indentation(literal: str) -> str:
    """A text of several lines is indented anew when its test leaves a class."""
    return re.sub(r"\n[ \t]+", "\n", literal)
