"""Has a model that has not seen the change write blind tests, and runs them."""

import os
import re
from dataclasses import dataclass

from kourai_tui.agents.brief import prompt
from kourai_tui.conversation.calls import Caller
from kourai_tui.core.plaintext import clip, paragraphs, stands_alone_in
from kourai_tui.proof.blind.running import BlindRun, run_blind
from kourai_tui.proof.blind.task import BlindTask
from kourai_tui.proof.languages.source import parse
from kourai_tui.proof.runners.failures import error_lines
from kourai_tui.proof.verdict import Check

_REPAIR = """\
# Your file
```
{source}
```

# It does not fit the interface
{errors}

Send the whole file again. Mend how it reaches the code, and change no expected value."""
_CODE_BLOCK = re.compile(r"(?ms)^```[\w+-]*\r?\n(.*?)^```")
# A test of Markdown has fences of its own.
_OUTERMOST_BLOCK = re.compile(r"(?ms)^```[\w+-]*\r?\n(.*)^```")
_ERROR_CHARACTERS = 2500
# A runner quotes the code that it speaks of, as in `12 | fn total() {`.
_QUOTED_CODE = re.compile(r"(?m)^(\s*\d+ +[|+~-]| {4}\S|>).*$")


@dataclass(frozen=True)
class BlindTests:
    """A file of blind tests, and how they fared."""

    source: bytes
    run: BlindRun


async def write_and_run(
    order: str, task: BlindTask, check: Check, caller: Caller
) -> BlindTests | None:
    """Get the tests and run them; None if the order gave nothing to test.

    A file that does not build, or that guesses at a name, goes back to its writer once.
    """
    request = request_for(order, task)
    source = await _ask(request, task, caller)
    if not source:
        return None
    run = await run_blind(task, source, check)
    guesses = _guessing(order, task, source, run)
    failures = [run.failures[name] for name in guesses]
    if errors := _errors_in(paragraphs(run.problem, *failures), task):
        repair = _REPAIR.format(source=source.decode().strip(), errors=errors)
        if mended := await _ask(paragraphs(request, repair), task, caller):
            return await run_written(order, task, mended, check)
    return BlindTests(source, run.dropping(guesses))


async def run_written(order: str, task: BlindTask, source: bytes, check: Check) -> BlindTests:
    """Run a file that its writer has finished with. A test that guesses at a name is dropped."""
    run = await run_blind(task, source, check)
    return BlindTests(source, run.dropping(_guessing(order, task, source, run)))


def request_for(order: str, task: BlindTask) -> str:
    """All that the writer is told."""
    parts = [f"# Order\n{order}", f"# Interface\n{task.interface}"]
    if task.sample:
        parts.append(f"# From before the change\n{task.sample}")
    parts.append(f"Write {task.path}, {task.language.test_style}.")
    return paragraphs(*parts)


async def _ask(request: str, task: BlindTask, caller: Caller) -> bytes:
    """The test file in Dokimasia's reply, which has no conversation; empty if it holds none."""
    reply = await caller.once("dokimasia", prompt("blind"), request, max_tokens=6000)
    blocks = [*_CODE_BLOCK.findall(reply), *_OUTERMOST_BLOCK.findall(reply), reply]
    files = [parse(task.language, task.path, each.encode(errors="replace")) for each in blocks]
    with_tests = [each for each in files if each.tests]
    return min(with_tests, key=lambda each: each.root.has_error).data if with_tests else b""


def _errors_in(output: str, task: BlindTask) -> str:
    """The rows that name an error or the file, without the code or warnings of the change."""
    output = _QUOTED_CODE.sub("", output)
    errors = set(error_lines(output))
    rows = [row.strip() for row in output.splitlines()]
    rows = [row for row in rows if row in errors or os.path.basename(task.path) in row]
    return clip("\n".join(dict.fromkeys(rows)), _ERROR_CHARACTERS)


def _guessing(order: str, task: BlindTask, source: bytes, run: BlindRun) -> list[str]:
    """The tests that fail for want of a name which they use, and which nobody gave them."""
    given = paragraphs(order, task.interface)

    def is_a_guess(failure: str) -> bool:
        found = task.language.missing_name.search(failure)
        if not found or "'NoneType' object" in failure:  # it is the result that is missing
            return False
        name = next(filter(None, found.groups()))
        is_its_own = stands_alone_in(source.decode(errors="replace"), name)
        return is_its_own and not stands_alone_in(given, name)

    return [name for name, failure in run.failures.items() if is_a_guess(failure)]
