"""Runs a `!command` that the user typed, in their own folder."""

import os
import secrets

from kourai_tui.agents.bench import Bench
from kourai_tui.core.plaintext import clip, inert
from kourai_tui.events import Result, ToolFinished, ToolOutput, ToolStarted
from kourai_tui.sandbox import environment, process
from kourai_tui.state import keys

TIMEOUT = 3600.0


async def run_user_command(command: str, bench: Bench) -> Result:
    """It passes no gate and no sandbox: the user could have typed it in their own shell."""
    call, summary, ok, output = f"shell-{secrets.token_hex(4)}", "interrupted", False, ""
    bench.emit(ToolStarted("user", call, "shell", command))
    try:
        done = await process.run(
            [os.environ.get("SHELL") or "sh", "-c", command],
            cwd=bench.forge.start,
            env=environment.project_env(bench.trial.python, bench.settings),
            timeout=TIMEOUT,
            pty=True,
            on_output=lambda text: bench.emit(ToolOutput(call, inert(keys.mask(text)))),
        )
        summary = "it needs input; use your own shell" if done.needs_input else f"exit {done.code}"
        ok, output = done.code == 0, inert(keys.mask(done.output))
    finally:
        bench.emit(ToolFinished("user", call, "shell", ok, summary, output))
    return Result("none", f"{clip(output, 4000).rstrip()}\n({summary})".lstrip())
