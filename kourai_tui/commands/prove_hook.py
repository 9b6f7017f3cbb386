"""`kourai prove --hook`: the stop hook of Claude Code, Codex, Gemini CLI and Cursor.

Each sends one JSON object on standard input, and reads one from standard output. Exit code 2 keeps
the agent working, with standard error as its next instruction, so no error may end with that code.
"""

import asyncio
import json
import os
import select
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import clip, inert
from kourai_tui.events import Kind, Proof
from kourai_tui.forge.store import Store
from kourai_tui.frontends import printing
from kourai_tui.orders import outcome
from kourai_tui.proof.headline import headline, summary
from kourai_tui.proof.revision import project_for_proving, prove_since
from kourai_tui.state import config, paths
from kourai_tui.state.hook_memory import HookMemory

_EXIT_BLOCK = 2
_INPUT_SECONDS = 2.0
_MOST_INPUT_BYTES = 16 << 20
# An agent that has been sent back this often in a row is let go, so that it cannot go on for ever.
_MOST_BLOCKS_IN_A_ROW = 3
_NOTE_CHARACTERS = 6000
# Where the hook is set up. A change to these alone is not worth a run of the tests.
_HOOK_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
)
_STILL_AT_FAULT = (
    "The agent stopped on a change that was found to break a test or hide a failure. "
    "To see which, run kourai prove."
)

# Claude Code and Codex are "other": they send the same message, and take the same answer.
Host = Literal["cursor", "gemini", "other"]


@dataclass(frozen=True)
class Stop:
    """What the agent's host says about the stop.

    Attributes:
        folder: Where the agent works.
        was_sent_back: Whether it may only be working because a stop hook blocked it.
        was_aborted: Whether the user or an error ended its turn.
        host: The program that runs the agent.
    """

    folder: Path
    was_sent_back: bool
    was_aborted: bool
    host: Host


@dataclass(frozen=True)
class HookAnswer:
    """`note` sends the agent back to work. `message` is for the user, and blocks nothing."""

    note: str = ""
    message: str = ""


@dataclass
class _ChangeFilter:
    """Decides whether a change needs a proof, and keeps the trees that it was asked about."""

    memory: HookMemory
    store: Store
    base: str = ""
    tip: str = ""

    def is_wanted(self, base: str, tip: str) -> bool:
        self.base = base
        self.tip = tip
        if not self.memory.is_new(base, tip):
            return False
        changes = self.store.changes(base, tip)
        return not all(change.path.endswith(_HOOK_SETTINGS) for change in changes)


def run(revision: str, kind: Kind | None) -> int:
    """Prove the agent's work, answer its host, and return the exit code."""
    host: Host = "other"
    try:
        stop = _stop_from(_read_input())
        host = stop.host
        answer = asyncio.run(_answer(stop, revision, kind))
    except (KouraiError, OSError) as error:
        answer = HookAnswer(message=f"Nothing was proved. {outcome.stopped_by(error).text}")
    except asyncio.CancelledError:
        answer = HookAnswer(message="The proof was stopped.")
    return _reply(answer, host)


def _reply(answer: HookAnswer, host: Host) -> int:
    """Write the answer in the form that the host takes, and return the exit code."""
    if answer.note and host != "cursor":
        printing.write(inert(answer.note), sys.stderr)
        return _EXIT_BLOCK
    reply = {}
    if answer.note:  # Cursor ignores the exit code
        reply["followup_message"] = inert(answer.note)
    elif answer.message and host == "cursor":
        printing.write(inert(f"Kourai: {answer.message}"), sys.stderr)
    elif answer.message:
        reply["systemMessage"] = inert(f"Kourai: {answer.message}")
    printing.write(json.dumps(reply), sys.stdout)
    return 0


async def _answer(stop: Stop, revision: str, kind: Kind | None) -> HookAnswer:
    if task := asyncio.current_task():
        printing.on_signal(task.cancel)
    root = paths.project_root(stop.folder)
    if stop.was_aborted or not (root / ".git").exists():
        return HookAnswer()
    memory = HookMemory(root)
    settings = config.load(stop.folder).settings
    change = _ChangeFilter(memory, project_for_proving(stop.folder, settings).store)
    proved = await prove_since(
        stop.folder, revision, settings, lambda event: None, kind, is_wanted=change.is_wanted
    )
    if not proved:
        return _let_go_without_proof(change, memory)
    proof = proved.proof
    in_a_row = memory.blocks_in_a_row if stop.was_sent_back else 0
    is_at_fault = proof.verdict == "failed" or "tampering" in proof.causes
    blocks = is_at_fault and in_a_row < _MOST_BLOCKS_IN_A_ROW
    # Stored first: a block that could not be remembered would come again at every stop.
    memory.remember(proof.base, proof.tip, blocks_in_a_row=in_a_row + 1 if blocks else 0)
    return HookAnswer(note=_note(proof)) if blocks else HookAnswer(message=summary(proof))


def _let_go_without_proof(change: _ChangeFilter, memory: HookMemory) -> HookAnswer:
    """End a row of blocks, and tell the user if the agent left the fault in place."""
    if memory.blocks_in_a_row:
        memory.remember(change.base, change.tip, blocks_in_a_row=0)
    return HookAnswer(message=_STILL_AT_FAULT if memory.was_blocked(change.tip) else "")


def _note(proof: Proof) -> str:
    """What the agent is told."""
    rows = ["Kourai ran this project's tests with and without your change.", headline(proof)]
    for line in proof.lines:
        if line.status == "fail":
            rows += [f"{line.name}: {line.summary}", *(f"  {each}" for each in line.details)]
    advice = (
        "Fix the cause in the code, and do not skip, weaken or mock away a test. "
        "If the user asked for exactly this, change nothing and tell them what fails."
    )
    return "\n".join([clip("\n".join(rows), _NOTE_CHARACTERS), advice])


def _stop_from(sent: dict[str, Any]) -> Stop:
    roots = sent.get("workspace_roots")
    named = [sent.get("cwd"), *(roots if isinstance(roots, list) else ())]
    folders = [each for each in named if isinstance(each, str) and os.path.isdir(each)]
    host = _host_of(sent)
    says_sent_back = bool(sent.get("stop_hook_active") or sent.get("loop_count"))
    return Stop(
        folder=Path(folders[0] if folders else os.getcwd()).resolve(),
        # Gemini CLI clears `stop_hook_active` as soon as the agent calls a tool.
        was_sent_back=says_sent_back or host == "gemini",
        was_aborted=host == "cursor" and sent.get("status") in ("aborted", "error"),
        host=host,
    )


def _host_of(sent: dict[str, Any]) -> Host:
    event = sent.get("hook_event_name")
    if event == "stop" or "cursor_version" in sent:
        return "cursor"
    return "gemini" if event == "AfterAgent" else "other"


def _read_input() -> dict[str, Any]:
    """The object on standard input; empty if none comes in time. The pipe need never close."""
    if sys.stdin is None or sys.stdin.isatty():
        return {}
    descriptor = sys.stdin.fileno()
    deadline = time.monotonic() + _INPUT_SECONDS
    received = b""
    while len(received) < _MOST_INPUT_BYTES and (seconds := deadline - time.monotonic()) > 0:
        is_ready = select.select([descriptor], [], [], seconds)[0]
        more = os.read(descriptor, 1 << 20) if is_ready else b""
        if not more:
            break
        received += more
        try:
            sent = json.loads(received)
        except (ValueError, RecursionError):  # the rest may be on its way
            continue
        return sent if isinstance(sent, dict) else {}
    return {}
