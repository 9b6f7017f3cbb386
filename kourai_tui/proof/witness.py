"""Finds the tests that pass now and fail on the old code, for the behaviour that changed."""

import asyncio
import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from kourai_tui.events import Kind
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.environments.lacking import lacked_old_packages
from kourai_tui.proof.experiments import Experiments, defined_in, definitions_of, plan_for
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.language import Language
from kourai_tui.proof.languages.source import words_of
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.runs import (
    OUTSIDE_TESTS,
    WHOLE_SUITE,
    Plan,
    TestRun,
    file_of,
    function_of,
)
from kourai_tui.proof.suspicions import only_tests_call
from kourai_tui.proof.wiring import replaces_code, wiring

# Where pytest says that an error was raised.
_LAST_PLACE = re.compile(r"(?m)^(?P<path>\S+):\d+: in \w+\n(?P<code>( .*\n)+)E ")


@dataclass(frozen=True)
class Witnesses:
    """The tests that pass on the new code and not on the old.

    Attributes:
        sound: Those that fail there every time, at a check or by a crash.
        by_name: Those that only lack a new name there. They count once they catch a fault.
        hollow: Those that fail there for some other reason, and so prove nothing.
        flaky: Those that did not pass a second time on the new code.
        at_a_check: Whether one of the sound ones fails at a check, and not by a crash.
        unneeded_wiring: The edits that connect new code to the old, if the tests also pass with
            every edit to existing code undone.
        only_tests_call: New private functions that are all the change has, and nothing uses.
        on_old_code: The new tests' run there.
    """

    sound: tuple[str, ...] = ()
    by_name: tuple[str, ...] = ()
    hollow: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    at_a_check: bool = False
    unneeded_wiring: tuple[Part, ...] = ()
    only_tests_call: tuple[str, ...] = ()
    on_old_code: TestRun = field(default_factory=lambda: TestRun(""))

    @property
    def tests(self) -> tuple[str, ...]:
        """All that stand as witnesses so far."""
        return (*self.sound, *self.by_name)


@dataclass(frozen=True)
class _OldCodeFailures:
    """How some tests failed on one tree: with a message of their own, or for want of a name."""

    messages: dict[str, str]
    lacking_a_name: list[str]


@dataclass(frozen=True)
class WitnessSearch:
    """Tries the tests that pass on the new code against the old code.

    Attributes:
        kind: The kind of change that was asked for, if any.
        repeats: Whether each witness must fail and pass once more. Only a verdict needs that.
    """

    experiments: Experiments
    kind: Kind | None
    new_tests: Collection[str]
    repeats: bool

    async def run(self) -> Witnesses:
        """Search with what is known of the old code, and run more of it if that finds none."""
        experiments = self.experiments
        if all(roles.role(diff.path) == "test" for diff in experiments.shape.diffs):
            return Witnesses()
        found = await self._search()
        if not found.tests and await self._a_later_step_shows_it():
            return replace(found, sound=(WHOLE_SUITE,), at_a_check=True)
        if found.tests or experiments.baseline.complete:
            return found
        # The test that was fixed may be in a file that did not look related.
        await experiments.baseline.covering(filter(experiments.after.ran, self._passed))
        return await self._search()

    async def _a_later_step_shows_it(self) -> bool:
        """Whether a change to no program, such as one to types, is tested after the tests."""
        experiments = self.experiments
        shape = experiments.shape
        if not experiments.after.has_later_steps:
            return False
        runs = (experiments.before, experiments.after)
        is_troubled = any(run.problem or run.failed_afterwards for run in runs)
        if shape.code or not shape.tests or is_troubled or self.kind not in ("fix", "feature"):
            return False
        tree = await asyncio.to_thread(experiments.variants.old_code_with_new_tests)
        for _ in range(2 if self.repeats else 1):
            if not (await experiments.trial.run(tree, Plan(), fresh=True)).failed_afterwards:
                return False
        return True

    @functools.cached_property
    def _passed(self) -> list[str]:
        return self.experiments.after.having("passed")

    @functools.cached_property
    def _within_new_code(self) -> frozenset[str]:
        """The tests of new functions that stand in a source file, or are their doctests."""
        shape = self.experiments.shape
        modules = {diff.path for diff in shape.code}
        names = {part.function.short_name for part in shape.new_functions if part.function}
        definitions = [
            each
            for each in shape.edited_tests
            if each.path in modules and not names.isdisjoint(words_of(each.tokens))
        ]
        doctests = [test for test in self.new_tests if _documented_by(test) in names]
        return frozenset((*defined_in(self.new_tests, definitions), *doctests))

    @functools.cached_property
    def _languages(self) -> set[Language]:
        paths = self.experiments.shape.comparisons
        return {language for path in paths if (language := language_of(path))}

    async def _search(self) -> Witnesses:
        experiments = self.experiments
        candidates = self._candidates()
        if not candidates:
            return Witnesses()
        repeated = await self._repeated_while_built(candidates)
        old = experiments.before
        if experiments.shape.tests or experiments.shape.rebuilt:
            # Some runners take their tests' names on the command line, which has a limit.
            is_all = len(candidates) == len(self._passed) and not experiments.trial.runner.selects
            plan = Plan() if is_all else plan_for(candidates)
            old = await experiments.run(experiments.variants.old_code_with_new_tests, plan)
        failures = self._failures(old, candidates)
        failed = [*failures.messages, *failures.lacking_a_name]
        lacking = await asyncio.to_thread(self._lacked_packages, old, failed)
        relevant = await self._running_the_change([test for test in failed if test not in lacking])

        messages = {test: text for test, text in failures.messages.items() if test in relevant}
        by_name = [test for test in failures.lacking_a_name if test in relevant]
        found = Witnesses(on_old_code=old)
        if sound := await self._failing_again(messages, old):
            found = replace(found, sound=sound, at_a_check=self._at_a_check(sound, messages))
        elif by_name:
            found = await self._with_new_names(by_name, found)
        found = await self._without_flaky(found, repeated)
        found = await self._holding_once_released(found)
        settled = {*found.tests, *found.flaky, *(by_name if found.sound else ())}
        return replace(found, hollow=tuple(test for test in failed if test not in settled))

    def _candidates(self) -> list[str]:
        """The passing tests that failed before, or that the change to the tests may bear on."""
        experiments = self.experiments
        shape = experiments.shape
        after = experiments.after
        found = {test for test in self._passed if experiments.before.status(test) == "failed"}
        if not shape.changes_more_than_tests:
            return [test for test in self._passed if test in found]
        found.update(self.new_tests)
        changed_files = {diff.path for diff in shape.tests}
        maybe_edited = {test for test in self._passed if file_of(test) in changed_files}
        maybe_edited.update(defined_in(self._passed, shape.new_tests))
        if shape.changes_harness or (shape.tests and not maybe_edited):
            maybe_edited = set(self._passed)
        if after.hits is not None and not shape.outside_functions:
            maybe_edited = set(filter(self._runs_the_change, maybe_edited))
            maybe_edited.update(defined_in(self._passed, shape.edited_tests))
        return [test for test in self._passed if test in found or test in maybe_edited]

    def _failures(self, run: TestRun, candidates: Sequence[str]) -> _OldCodeFailures:
        """Sort the candidates that did not pass in a run by how they failed."""
        messages = {}
        lacking_a_name = []
        never_ended = []
        newly_failed = run.failed_unlike(self.experiments.after)
        for test in candidates:
            if run.status(test) == "failed":
                message = run.details.get(run.holder(test) or "", "")
            elif run.status(test) is None and (run.problem or newly_failed):
                message = self._why_absent(run)
                if not self._lacks_a_new_name(test, message, run):
                    never_ended.append(test)
                    continue
            else:
                if run.status(test) is None and test in self._within_new_code:
                    lacking_a_name.append(test)
                continue
            if not self._lacks_a_new_name(test, message, run):
                messages[test] = message
            elif self._is_new_or_edited(test):
                lacking_a_name.append(test)
        # A run that died without saying where did so in the first new test that it did not report.
        died_in = [test for test in never_ended if self._is_new_or_edited(test)][:1]
        if not messages and self._died_unseen(run):
            messages = dict.fromkeys(died_in, self._why_absent(run))
        return _OldCodeFailures(messages, lacking_a_name)

    def _died_unseen(self, run: TestRun) -> bool:
        """Whether the run ended in a test that the runner could not name."""
        if run.hits is not None:  # pytest names the test that was running
            return False
        newly_failed = run.failed_unlike(self.experiments.after)
        return bool(run.problem) or any("::" not in test for test in newly_failed)

    @staticmethod
    def _why_absent(run: TestRun) -> str:
        files = [text for test, text in run.details.items() if "::" not in test]
        return "\n".join([run.output, *files])

    def _lacks_a_new_name(self, test: str, message: str, run: TestRun) -> bool:
        """Whether a failure may only say that the code lacks something that the change adds."""
        experiments = self.experiments
        if experiments.before.status(test) == "failed" or experiments.before.problem:
            return False
        if test not in run.outcomes and experiments.did_not_build(run):
            return True
        for language in self._languages:
            if language.build_error.search(message):
                return True
            for found in language.missing_name.finditer(message):
                names = experiments.shape.new_names.intersection(found.groups())
                if names and not _is_asked_for_by_the_program(names, message):
                    return True
        return False

    def _is_new_or_edited(self, test: str) -> bool:
        experiments = self.experiments
        if experiments.before.status(test) != "passed":
            return True
        if experiments.variants.tests_only_follow_names:
            return False
        edited = experiments.shape.edited_tests
        is_only_result = len(experiments.after.outcomes) == 1
        # With no test edited, what changed is a table of cases or a helper.
        return (
            is_only_result or not (edited or self.new_tests) or bool(definitions_of(test, edited))
        )

    async def _running_the_change(self, tests: Sequence[str]) -> set[str]:
        """Those of the tests that run changed code, or would if no earlier test filled a cache."""
        found = set(filter(self._runs_the_change, tests))
        if found or not tests:
            return found
        experiments = self.experiments
        plan = plan_for(tests).watching(experiments.shape.functions)
        alone = await experiments.run(experiments.variants.tip, plan, fresh=True)
        reaching = [test for test in alone.outcomes if alone.ran(test) & plan.watch]
        return {test for test in tests if function_of(test) in map(function_of, reaching)}

    def _runs_the_change(self, test: str) -> bool:
        """False where the test is seen to run none of the changed code."""
        after = self.experiments.after
        shape = self.experiments.shape
        is_traced = after.hits is not None and file_of(test).endswith(".py")
        if not is_traced or shape.outside_functions:
            return True
        return bool((after.ran(test) | after.ran(OUTSIDE_TESTS)) & shape.functions)

    def _lacked_packages(self, old: TestRun, failed: Sequence[str]) -> set[str]:
        variants = self.experiments.variants
        environments = self.experiments.trial.copy.environments
        return lacked_old_packages(environments, variants.base, variants.tip, old, failed)

    @property
    def _may_read_source(self) -> bool:
        """Whether a test could see the code's text. If that is compiled, it must name a file."""
        tests = b"".join(diff.new for diff in self.experiments.shape.tests)
        suffixes = [suffix.encode() for each in self._languages for suffix in each.suffixes]
        names_a_file = any(suffix in tests for suffix in suffixes)
        return names_a_file or not all(each.is_compiled for each in self._languages)

    async def _failing_again(self, messages: dict[str, str], first: TestRun) -> tuple[str, ...]:
        """Those that fail on the old code once more, with the new code's text quoted in it."""
        if not messages or not self.repeats:
            return tuple(messages)
        variants = self.experiments.variants
        quoting = functools.partial(variants.old_code_with_new_tests, self._may_read_source)
        plan = plan_for(messages)
        again = await self.experiments.run(quoting, plan, fresh=True)
        if again.problem and not first.problem:  # a comment such as `@internal` can break a build
            again = await self.experiments.run(variants.old_code_with_new_tests, plan, fresh=True)
        return tuple(test for test in messages if again.status(test) not in ("passed", "skipped"))

    async def _with_new_names(self, by_name: list[str], found: Witnesses) -> Witnesses:
        """Try tests that lack a name on code that has the new names and the old behaviour."""
        experiments = self.experiments
        edited = experiments.shape.edited
        if not edited:
            return await self._for_new_code_alone(by_name, found)
        files = await asyncio.to_thread(experiments.variants.undone, edited)
        run = await experiments.run_with(files, plan_for(by_name))
        passing = [test for test in by_name if run.status(test) == "passed"]
        if len(passing) == len(by_name):
            unneeded = tuple(wiring(experiments.shape))
            # Unless a feature was claimed, new code that takes the place of old code is a refactor.
            replaces = any(replaces_code(part, experiments.shape) for part in unneeded)
            if self.kind in ("fix", "refactor") or (replaces and not self.kind):
                return found
            return replace(found, by_name=tuple(by_name), unneeded_wiring=unneeded)
        messages = self._failures(run, by_name).messages
        # The old code may not fit beside the new, and then its failures say nothing.
        sound = tuple(test for test in messages if self._at_a_check([test], messages))
        if sound:
            return replace(found, sound=sound, at_a_check=True)
        return replace(found, by_name=tuple(test for test in by_name if test not in passing))

    async def _for_new_code_alone(self, by_name: list[str], found: Witnesses) -> Witnesses:
        """Judge tests that lack a name, where the change alters no code that was there."""
        shape = self.experiments.shape
        variants = self.experiments.variants
        removes = any(
            each.lost_statements or each.lost_functions for each in shape.comparisons.values()
        )
        if shape.untraceable or removes:
            return replace(found, by_name=tuple(by_name))
        if self.kind == "fix":  # no old behaviour has changed
            return found
        unused = await asyncio.to_thread(only_tests_call, variants.store, variants.tip, shape)
        if unused:
            return replace(found, only_tests_call=tuple(part.name for part in unused))
        return replace(found, by_name=tuple(by_name))

    def _at_a_check(self, tests: Sequence[str], messages: dict[str, str]) -> bool:
        languages = self._languages or {Language()}
        return any(not each.crashed(messages[test]) for test in tests for each in languages)

    async def _repeated_while_built(self, candidates: Sequence[str]) -> TestRun:
        """The second run of the likely witnesses, made now if later it would need a build."""
        experiments = self.experiments
        likely = list(filter(self._is_new_or_edited, candidates))
        if not (self.repeats and likely and any(each.is_compiled for each in self._languages)):
            return TestRun("")
        plan = plan_for(likely).watching(experiments.shape.watch)  # as the code was built
        return await experiments.run(experiments.variants.tip, plan, fresh=True)

    async def _without_flaky(self, found: Witnesses, again: TestRun) -> Witnesses:
        """Run the witnesses on the new code once more, under the caps that the old code had.

        `again` is such a run that may hold them already.
        """
        if not found.tests or not self.repeats:
            return found
        experiments = self.experiments
        shape = experiments.shape
        tip = experiments.variants.tip
        plan = plan_for(found.tests)
        if not all(map(again.status, found.tests)):
            # Coverage needs this run anyway. A failure in it may come from the probes, though.
            again = await Tracer.of_change(experiments).run_as_traced(shape.statements, plan)
            if any(again.status(test) != "passed" for test in found.tests):
                again = await experiments.run(tip, plan, fresh=True)
        failing = [test for test in found.tests if again.status(test) == "failed"]
        in_order, shown_in_order = await self._tried_among_the_others(failing)
        dropped = set(failing) - shown_in_order
        flaky = [test for test in failing if test not in in_order]
        if len(dropped) < len(found.tests):
            flaky = [test for test in flaky if not self._is_unrelated_old_failure(test)]
        return replace(
            found,
            sound=tuple(test for test in found.sound if test not in dropped),
            by_name=tuple(test for test in found.by_name if test not in dropped),
            flaky=tuple(flaky),
        )

    async def _holding_once_released(self, found: Witnesses) -> Witnesses:
        """Drop the witnesses that need a new check which a release does not have."""
        files = {}
        for part in self.experiments.shape.parts if found.sound else ():
            as_released = part.source.language.as_released
            codes = [part.source.data[each.start : each.end] for each in part.statements]
            if any(as_released(code) != code for code in codes):
                files[part.path] = as_released(part.source.data)
        if not files:
            return found
        run = await self.experiments.run_with(files, plan_for(found.sound))
        holding = [test for test in found.sound if run.outcomes.get(test) != "failed"]
        return replace(found, sound=tuple(holding))

    async def _tried_among_the_others(self, tests: Sequence[str]) -> tuple[set[str], set[str]]:
        """Of tests that fail alone: those that pass among the others, and the witnesses of those.

        The others are a quick suite, or else the tests in the same files.
        """
        experiments = self.experiments
        variants = experiments.variants
        is_quick = experiments.baseline.quick
        if not (tests and (is_quick or experiments.trial.runner.selects)):
            return set(), set()
        plan = Plan() if is_quick else Plan.only(list(map(file_of, tests)))
        new = await experiments.run(variants.tip, plan, fresh=True)
        passing = {test for test in tests if new.status(test) == "passed"}
        if not passing:
            return set(), set()
        old = await experiments.run(variants.old_code_with_new_tests, plan, fresh=True)
        return passing, {test for test in passing if old.status(test) == "failed"}

    def _is_unrelated_old_failure(self, test: str) -> bool:
        """Whether it failed before the change, and is not seen to run the changed code."""
        experiments = self.experiments
        runs_it = experiments.after.ran(test) & experiments.shape.functions
        return experiments.before.status(test) == "failed" and not runs_it


def _is_asked_for_by_the_program(names: Collection[str], failure: str) -> bool:
    """Whether the old code itself uses a name that it lacks, which is a crash like any other."""
    place = _LAST_PLACE.search(failure)
    if not place or roles.role(place["path"]) != "source" or place["path"].startswith(("/", ".")):
        return False
    return not set(names).isdisjoint(re.findall(r"\w+", place["code"]))


def _documented_by(test: str) -> str:
    """The function whose doctest it is, by `a.py::a.name` or `crate::a.rs - Type::name`."""
    found = re.search(r"(?:\.py::[\w.]+\.|\.rs - (?:.*::)?)(\w+)$", function_of(test))
    return found[1] if found else ""
