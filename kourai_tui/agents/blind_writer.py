"""Has a model that has not seen the change write blind tests, and runs them."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from kourai_tui.agents.brief import prompt
from kourai_tui.conversation.calls import Caller
from kourai_tui.core.plaintext import clip, paragraphs, stands_alone_in
from kourai_tui.proof.blind.running import BlindRun, run_blind, tests_in
from kourai_tui.proof.blind.task import BlindTask
from kourai_tui.proof.verdict import Check

_REPAIR = """\
# Your file
```
{source}
```

# It does not fit the interface
{errors}

Send the whole file again. Mend how it reaches the code, and change no expected value."""
_CODE_BLOCK = re.compile(r"(?ms)^```[\w+-]*\r?\n(.*)^```")
_ERROR_CHARACTERS = 2500
# A compiler quotes the code that it speaks of, as in `12 | fn total() {`.
_QUOTED_CODE = re.compile(r"(?m)^(\s*\d+ +[|+~-]| {4}\S|>).*\n")

AskModel = Callable[[str], Awaitable[str]]


@dataclass(frozen=True)
class BlindTests:
    """A file of blind tests, and how they fared."""

    source: bytes
    run: BlindRun


def asking(caller: Caller) -> AskModel:
    """What puts one request to Dokimasia, in a conversation of its own."""
    return lambda request: caller.once("dokimasia", prompt("blind"), request, max_tokens=6000)


async def write_and_run(
    order: str, task: BlindTask, check: Check, ask: AskModel
) -> BlindTests | None:
    """Get the tests and run them; None if the order gave nothing to test.

    A file that does not build, or that guesses at a name, goes back to its writer once.
    """
    request = _request(order, task)
    source = _file_in(await ask(request))
    if not tests_in(task, source):
        return None
    run = await run_blind(task, source, check)
    errors = [run.problem, *(run.failures[name] for name in _guessing(order, task, source, run))]
    if any(errors):
        shown = clip(_QUOTED_CODE.sub("", paragraphs(*errors) + "\n"), _ERROR_CHARACTERS)
        repair = _REPAIR.format(source=source.decode().strip(), errors=shown.strip())
        mended = _file_in(await ask(paragraphs(request, repair)))
        if tests_in(task, mended):
            source = mended
            run = await run_blind(task, source, check)
    return BlindTests(source, run.without(_guessing(order, task, source, run)))


def _request(order: str, task: BlindTask) -> str:
    parts = [f"# Order\n{order}", f"# Interface\n{task.interface}"]
    if task.sample:
        parts.append(f"# From before the change\n{task.sample}")
    parts.append(f"Write {task.path}, {task.language.test_style}.")
    return paragraphs(*parts)


def _file_in(reply: str) -> bytes:
    block = _CODE_BLOCK.search(reply)
    return (block[1] if block else reply).encode(errors="replace")


def _guessing(order: str, task: BlindTask, source: bytes, run: BlindRun) -> list[str]:
    """The tests that fail for want of a name which they use, and which nobody gave them."""
    given = paragraphs(order, task.interface)

    def is_a_guess(failure: str) -> bool:
        found = task.language.missing_name.search(failure)
        name = next(filter(None, found.groups()), "") if found else ""
        is_its_own = bool(name) and stands_alone_in(source.decode(), name)
        return is_its_own and not stands_alone_in(given, name)

    return [name for name, failure in run.failures.items() if is_a_guess(failure)]
