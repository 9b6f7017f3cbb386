"""The Blind line of a proof."""

from kourai_tui.core.plaintext import count
from kourai_tui.events import ProofLine
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.blind.running import BlindRun
from kourai_tui.proof.causes import objection
from kourai_tui.proof.runners.failures import in_one_row, last_error

_DETAIL_CHARACTERS = 240


def blind_line(run: BlindRun, note: str = "") -> ProofLine:
    """The line for these results. `note` says what became of the tests."""
    if not run.passed and not run.failures:
        line = unmeasured("the blind tests could not be run, and were dropped")
        details = filter(None, [last_error(run.problem)])
        return ProofLine(BLIND, line.status, line.summary, tuple(details))
    ending = f"; {note}" if note else ""
    if not run.failures:
        return ProofLine(BLIND, "ok", f"{count(len(run.passed), 'blind test')} passed{ending}")
    total = len(run.passed) + len(run.failures)
    return ProofLine(
        BLIND,
        "warn",
        f"{len(run.failures)} of {total} disagree with the code{ending}",
        tuple(
            f"{name}: {in_one_row(said)[:_DETAIL_CHARACTERS]}"
            for name, said in run.failures.items()
        ),
        (objection("blind_disagrees", test=next(iter(run.failures))),),
    )


def unmeasured(why: str) -> ProofLine:
    """The line where no blind test ran."""
    return ProofLine(BLIND, "unmeasured", why)
