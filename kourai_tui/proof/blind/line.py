"""The Blind line of a proof."""

from kourai_tui.core.plaintext import count
from kourai_tui.events import ProofLine
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.blind.running import BlindRun
from kourai_tui.proof.causes import objection
from kourai_tui.proof.runners.failures import error_lines, in_one_row

NOTHING_TO_TEST = ProofLine(BLIND, "unmeasured", "the order gave nothing to test blind")
_DETAIL_CHARACTERS = 300
# What Node's runner says of any file that does not load.
_SAYS_NOTHING = "error: 'test failed'"


def blind_line(run: BlindRun, note: str = "") -> ProofLine:
    """The line for these results. `note` says what became of the tests."""
    if not run.passed and not run.failures:
        why = [row for row in error_lines(run.problem) if row != _SAYS_NOTHING][:1]
        summary = "the blind tests could not be run, and were dropped"
        return ProofLine(
            BLIND, "unmeasured", summary, tuple(each[:_DETAIL_CHARACTERS] for each in why)
        )
    notes = [f"{len(run.dropped)} more could not be run" if run.dropped else "", note]
    ending = "".join(f"; {each}" for each in notes if each)
    if not run.failures:
        return ProofLine(BLIND, "ok", f"{count(len(run.passed), 'blind test')} passed{ending}")
    total = len(run.passed) + len(run.failures)
    details = [f"{name}: {in_one_row(said)}" for name, said in run.failures.items()]
    return ProofLine(
        BLIND,
        "warn",
        f"{len(run.failures)} of {total} disagree with the code{ending}",
        tuple(each[:_DETAIL_CHARACTERS] for each in details),
        (objection("blind_disagrees", test=next(iter(run.failures))),),
    )


def unmeasured(why: str) -> ProofLine:
    """The line where no blind test ran."""
    return ProofLine(BLIND, "unmeasured", why)
