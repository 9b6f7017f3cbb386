"""What every experiment on one change starts from."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.languages.known import LANGUAGES, language_of
from kourai_tui.proof.languages.source import TestDefinition
from kourai_tui.proof.namesakes import is_of_a_rival
from kourai_tui.proof.runners.runs import WHOLE_SUITE, Caps, Plan, TestRun, file_of, function_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants

# A run that takes this much longer than was thought is still well within its caps.
_SLACK_SECONDS = 1


@dataclass(frozen=True)
class Experiments:
    """Runs tests on the mixtures of a change, under caps on time and memory.

    Attributes:
        after: The tests on the new code, with the changed lines traced.
    """

    baseline: Baseline
    variants: Variants
    after: TestRun
    _sufficient: dict[tuple[str, Plan], Plan] = field(default_factory=dict, init=False)
    _sound_seconds: dict[Hashable, float] = field(default_factory=dict, init=False)
    _controls: list[TestRun] = field(default_factory=list, init=False)

    @property
    def trial(self) -> Trial:
        """What runs the tests."""
        return self.baseline.trial

    @property
    def shape(self) -> Shape:
        """What the change consists of."""
        return self.variants.shape

    @property
    def before(self) -> TestRun:
        """The tests on the old code, as far as they have been run."""
        return self.baseline.run

    async def run(self, tree: str | Callable[[], str], plan: Plan, fresh: bool = False) -> TestRun:
        """Run the plan on a tree, or on the one that a blocking function stores."""
        if not isinstance(tree, str):
            tree = await asyncio.to_thread(tree)
        plan = await self.located(plan)
        seconds = self._sound_seconds.get(plan.selection) or self.after.seconds_for(plan)
        run = await self.trial.run(tree, replace(plan, caps=Caps(seconds)), fresh=fresh)
        if run.problem and seconds < self.after.seconds and await self._takes_longer(plan, seconds):
            self.trial.forget(tree)
            return await self.run(tree, plan, fresh)
        if await self._command_is_to_blame(run, plan) and self.trial.stop_abridging():
            return await self.run(tree, plan, fresh)
        return run

    async def _command_is_to_blame(self, run: TestRun, plan: Plan) -> bool:
        """Whether a run shows no test, and would show none on sound code either.

        The runner has then shortened the project's command in a way that breaks it.
        """
        if self.trial.runner.selects or run.shows_a_test or self.did_not_build(run):
            return False
        if self._controls or not any(map(plan.takes, self.after.having("passed"))):
            return False
        picked = Plan(plan.files, plan.ids, plan.test_files).capped(self.after)
        self._controls.append(await self.trial.run(self.variants.tip, picked, fresh=True))
        return not self._controls[0].shows_a_test

    async def _takes_longer(self, plan: Plan, seconds: float) -> bool:
        """Time the tests on sound code, once. Alone they may pay for what an earlier test loads."""
        if plan.selection in self._sound_seconds:
            return False
        alone = Plan(plan.files, plan.ids, watch=plan.watch).capped(self.after)
        sound = await self.trial.run(self.variants.tip, alone, fresh=True)
        self._sound_seconds[plan.selection] = max(seconds, sound.seconds)
        return sound.seconds > seconds + _SLACK_SECONDS

    async def located(self, plan: Plan) -> Plan:
        """The plan, confined to the changed test files if they alone hold all its tests."""
        if plan.whole or not self.trial.runner.takes_test_files:
            return plan
        wanted = list(filter(plan.takes, self.after.having("passed")))
        shape = self.shape
        test_files = frozenset(each.path for each in (*shape.old_tests, *shape.new_tests))
        if not test_files or show_files(wanted):
            return plan
        alone = Plan(test_files=test_files).capped(self.after)
        run = await self.trial.run(self.variants.tip, alone)
        if all(run.outcomes.get(test) == "passed" for test in wanted):
            confined = replace(plan, test_files=test_files)
            self._sound_seconds.setdefault(confined.selection, run.seconds)
            return confined
        return plan

    async def run_with(self, files: Mapping[str, bytes], plan: Plan) -> TestRun:
        """Run the plan on the new code with other content in some files."""
        return await self.run(lambda: self.variants.with_files(self.variants.tip, files), plan)

    async def controlled(
        self,
        attempt: Callable[[Plan], Awaitable[TestRun]],
        plan: Plan,
        tree: str = "",
        independent: Collection[str] = (),
    ) -> tuple[TestRun, Plan]:
        """Make a run in which no test fails just for want of the others. Returns its plan too.

        Args:
            attempt: Runs a plan on altered code.
            tree: That code without the alteration, if it is not the new code.
            independent: Tests that are known to pass by themselves.
        """
        run = await attempt(plan)
        failed = set(run.failed_unlike(self.after))
        is_picked = self.trial.runner.selects and not plan.whole
        if not (is_picked and failed and failed.isdisjoint(independent)):
            return run, plan
        key = (tree or self.variants.tip, plan)
        if key not in self._sufficient:
            self._sufficient[key] = await self._widened(*key)
        wider = self._sufficient[key]
        return (run if wider == plan else await attempt(wider)), wider

    async def _widened(self, tree: str, plan: Plan) -> Plan:
        """The plan with what its tests need to pass on sound code, or else without those tests."""

        async def attempt(picked: Plan) -> TestRun:
            return await self.run(tree, replace(picked, is_brief=True), fresh=True)

        alone = await attempt(plan)
        needy = {test for test in alone.having("failed") if self.after.status(test) == "passed"}
        retry = await self.baseline.neighbours.retry(attempt, plan, needy)
        if retry.passing == needy or retry.plan.whole:
            return retry.plan
        return Plan.only(set(plan.ids or ()).difference(map(function_of, needy)))

    def did_not_build(self, run: TestRun) -> bool:
        """Whether a compiler refused the code, so that the run says nothing of its behaviour.

        A package that does not build on the new code either is left out of that.
        """
        never_built = {test for test, text in self.after.details.items() if _is_refusal(text)}
        said = [text for test, text in run.details.items() if test not in never_built]
        if not never_built:
            said += [run.output, run.errors]
        return any(map(_is_refusal, said))


def _is_refusal(said: str) -> bool:
    return any(language.build_error.search(said) for language in LANGUAGES)


def plan_for(tests: Collection[str]) -> Plan:
    """The plan that runs these tests. It names functions, since the id of a case can be random."""
    if WHOLE_SUITE in tests:
        return Plan()
    return Plan.only({function_of(test) for test in tests})


def show_files(tests: Iterable[str]) -> bool:
    """Whether the ids begin with their tests' files, which those read from TAP do not."""
    return all(language_of(file_of(test)) for test in tests)


def definitions_of(test: str, definitions: Sequence[TestDefinition]) -> list[TestDefinition]:
    """Those of the definitions that the test may come from."""
    file = file_of(test)
    # A Rust test's id names the top file of its crate, and a Go test's its package.
    names_its_file = bool(language_of(file)) and not file.endswith(".rs")
    names = {language: set(language.names_in_id(test)) for language in LANGUAGES}
    known = set().union(*names.values())
    return [
        each
        for each in definitions
        if each.name in known and (file == each.path or not names_its_file)
        if (language := language_of(each.path)) and each.name in names[language]
        if not is_of_a_rival(test, each)
    ]


def defined_in(tests: Iterable[str], definitions: Sequence[TestDefinition]) -> list[str]:
    """Those of the tests that may come from one of the definitions."""
    by_name = defaultdict(list)
    for definition in definitions:
        by_name[definition.name].append(definition)
    languages = {language for each in definitions if (language := language_of(each.path))}

    def namesakes(test: str) -> list[TestDefinition]:
        names = {name for language in languages for name in language.names_in_id(test)}
        return [each for name in names for each in by_name.get(name, ())]

    return [test for test in tests if (found := namesakes(test)) and definitions_of(test, found)]
