"""Remembers one package's test runs, and knows which of them can answer for another."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kourai_tui.proof.runners.runs import Plan, TestRun

_RUNS_KEPT = 24


@dataclass
class RunCache:
    """The runs by their tree and plan, the oldest first."""

    runs: dict[tuple[str, Plan], TestRun] = field(default_factory=dict)

    def add(self, tree: str, plan: Plan, run: TestRun) -> None:
        """Remember a run."""
        self.runs[tree, plan] = run

    def covering(self, tree: str, plan: Plan) -> TestRun | None:
        """The latest run on the tree that says all that this plan would."""
        for (known_tree, known), run in reversed(self.runs.items()):
            if known_tree == tree and _covers(known, plan):
                return run
        return None

    def forget(self, is_void: Callable[[str, Plan, TestRun], object]) -> None:
        """Drop the runs that are void."""
        self.runs = {key: run for key, run in self.runs.items() if not is_void(*key, run)}

    def forget_oldest(self) -> None:
        """Keep only the latest few."""
        self.runs = dict(list(self.runs.items())[-_RUNS_KEPT:])


def _covers(known: Plan, plan: Plan) -> bool:
    is_within = known.whole and not plan.test_files  # those may run otherwise alone
    same_tests = is_within or known.selection == plan.selection
    serves = bool(plan.caps) or not known.caps  # an experiment may leave steps out
    says_enough = plan.watch <= known.watch and (plan.is_brief or not known.is_brief)
    ran_enough = plan.ends_early or not known.ends_early
    return known.fault == plan.fault and same_tests and serves and says_enough and ran_enough
