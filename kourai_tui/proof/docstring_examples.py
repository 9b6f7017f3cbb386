"""Runs the `>>>` examples of the changed Python functions, which many suites leave out."""

from kourai_tui.events import Mark
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.failures import old_and_new
from kourai_tui.proof.runners.runs import Plan, file_of


async def no_longer_true(experiments: Experiments) -> list[Mark]:
    """A mark for each function whose examples held on the old code, and fail twice on the new."""
    runner = experiments.trial.runner
    parts = [part for part in experiments.shape.edited if _has_examples(part)]
    if not (parts and runner.selects) or runner.command:
        return []
    variants = experiments.variants
    plan = Plan(docstrings_of=frozenset(part.path for part in parts))
    now = await experiments.run(variants.tip, plan, fresh=True)
    broken = {
        test: part
        for test in now.failed_unlike(experiments.after)
        for part in parts
        if file_of(test) == part.path and test.endswith(f".{part.name}")
    }
    if not broken:
        return []
    before = await experiments.run(variants.base, plan, fresh=True)
    again = await experiments.run(variants.tip, plan, fresh=True)
    return [
        _mark(part, now.details[test])
        for test, part in broken.items()
        if (before.status(test), again.status(test)) == ("passed", "failed")
    ]


def _has_examples(part: Part) -> bool:
    is_python = part.source.language.name == "Python"
    return is_python and part.function is not None and b">>> " in part.function.data


def _mark(part: Part, failure: str) -> Mark:
    note = f"an example in the docstring of {part.name} no longer holds"
    values = old_and_new(failure)
    return Mark(part.path, part.line, f"{note}: {values}" if values else note)
