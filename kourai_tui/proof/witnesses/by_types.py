"""Witnesses for a change to types alone, which no test can show by running."""

import asyncio
import re

from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.typecheck.check import introduced_type_errors

# Any use of a new name gives one of tsc's or mypy's errors with these codes.
_LACKS_A_NAME = re.compile(r"TS(230[457]|2459|2552|2614|2694|2724)|name-defined|import.*")


async def rejected_on_old_code(experiments: Experiments) -> tuple[str, ...]:
    """The changed test files that the type checker accepts now, and not with the old types."""
    variants = experiments.variants
    old_code = await asyncio.to_thread(variants.old_code_with_new_tests)
    report = await introduced_type_errors(experiments.trial, variants.tip, old_code, lambda _: None)
    findings = [each for each in report.findings if experiments.shape.changes_test_file(each.path)]
    lacking = {each.path for each in findings if _LACKS_A_NAME.fullmatch(each.code)}
    paths = dict.fromkeys(each.path for each in findings if each.path not in lacking)
    return tuple(f"{path}, checked by {report.tool}" for path in paths)
