"""The commands that summarise, end and reopen a conversation."""

import asyncio
import time

from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends.slash.frontend import Choice, Frontend
from kourai_tui.state import sessions


async def compact(frontend: Frontend, words: str) -> None:
    """Replace the conversation with a summary of it."""
    await frontend.run_order(frontend.session.compact)


async def clear(frontend: Frontend, words: str) -> None:
    """Begin a new conversation."""
    await frontend.hold(frontend.session.clear)
    frontend.show_conversation([])


async def resume(frontend: Frontend, words: str) -> None:
    """Reopen the session whose id is given, or else the one that the user picks."""
    frontend.require_idle()
    session = frontend.session
    if words and words not in [past.id for past in await _saved_sessions(frontend)]:
        raise KouraiError(f"This project has no session {words}. /resume alone lists them.")
    session_id = words or await pick_session(frontend)
    if not session_id:
        return

    async def reopen() -> None:
        await session.clear()
        session.progress.meter.reset()
        frontend.show_conversation(await session.open(session_id))

    await frontend.hold(reopen)


async def pick_session(frontend: Frontend) -> str | None:
    """Let the user pick an earlier session of this project, and return its id."""
    choices = [
        Choice(past.title, time.strftime("%d %b %H:%M", time.localtime(past.modified)), past.id)
        for past in await _saved_sessions(frontend)
        if past.id != frontend.session.log.id
    ]
    if not choices:
        frontend.say("This project has no earlier session.")
        return None
    return await frontend.pick("Resume a session", choices)


async def _saved_sessions(frontend: Frontend) -> list[sessions.Saved]:
    return await asyncio.to_thread(sessions.saved, frontend.session.project.home)
