"""Finds a fix that only works under a set-up that the change gives the tests."""

from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages import roles
from kourai_tui.proof.parts import FileComparison
from kourai_tui.proof.runners.failures import assertion
from kourai_tui.proof.runners.runs import name_of
from kourai_tui.proof.shape import source_of, with_test_settings
from kourai_tui.proof.witnesses.findings import Witnesses


async def doing_the_fix(experiments: Experiments, witnesses: Witnesses) -> list[Mark]:
    """A mark if, without the new set-up, every witness fails just as it does on the old code.

    A test that only uses a new fixture or helper fails in another way, for want of it.
    """
    added = list(filter(_adds_set_up, experiments.shape.tests))
    if not (added and witnesses.sound):
        return []
    plan = plan_for(witnesses.sound)
    run = await experiments.run(lambda: experiments.variants.with_old_set_up(added), plan)
    for test in witnesses.sound:
        now = assertion(run.details.get(test, ""))
        if not now or now != assertion(witnesses.on_old_code.details.get(test, "")):
            return []
    diff = added[0]
    note = f"without this new set-up, {name_of(witnesses.sound[0])} fails just as on the old code"
    return [Mark(diff.path, diff.edits[0].new_start + 1 if diff.edits else 1, note)]


def _adds_set_up(diff: FileDiff) -> bool:
    """Whether it changes how tests start, or adds code beside them and edits none. Data is none."""
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    if not (old and new):
        return bool(diff.old) and with_test_settings(diff.path, diff.new, diff.old) != diff.new
    if roles.role(diff.path) != "test" or old.tests or new.tests:
        return False
    parts = FileComparison(old, new).parts
    return bool(parts) and not any(part.undo for part in parts)
