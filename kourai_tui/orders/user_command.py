"""Runs a `!command` that the user typed, in their own folder."""

import os
import secrets

from kourai_tui.agents.runtime import Runtime
from kourai_tui.core.plaintext import clip, inert
from kourai_tui.events import Result, ToolFinished, ToolOutput, ToolStarted
from kourai_tui.sandbox import environment, process
from kourai_tui.state import keys

TIMEOUT = 3600.0
_CHARACTERS_REMEMBERED = 4000


async def run_user_command(command: str, runtime: Runtime) -> Result:
    """Run it with no gate and no sandbox: the user could have typed it in their own shell."""
    call_id = f"shell-{secrets.token_hex(4)}"
    runtime.emit(ToolStarted("user", call_id, "shell", command))
    try:
        done = await process.run(
            [os.environ.get("SHELL") or "sh", "-c", command],
            cwd=runtime.project.start,
            env=environment.project_env(runtime.trial.python, runtime.project.settings),
            timeout=TIMEOUT,
            pty=True,
            on_output=lambda text: runtime.emit(ToolOutput(call_id, inert(keys.mask(text)))),
        )
    except BaseException:
        runtime.emit(ToolFinished("user", call_id, "shell", ok=False, summary="interrupted"))
        raise
    summary = "it needs input; use your own shell" if done.needs_input else f"exit {done.code}"
    output = inert(keys.mask(done.output))
    runtime.emit(ToolFinished("user", call_id, "shell", done.code == 0, summary, output))
    return Result("none", f"{clip(output, _CHARACTERS_REMEMBERED).rstrip()}\n({summary})".lstrip())
