"""Sends one session's updates to the editor, in order and without holding up the work."""

import asyncio
import logging
from typing import Any

from acp import Client

log = logging.getLogger(__name__)


class Outbox:
    """A queue of updates. Nothing leaves it before `start` or `flush` is called."""

    def __init__(self, editor: Client) -> None:
        self.session_id = ""
        self._editor = editor
        self._queue: asyncio.Queue[Any] = asyncio.Queue()
        self._sender: asyncio.Task[None] | None = None

    def put(self, update: Any) -> None:
        """Queue one of the protocol's session updates."""
        self._queue.put_nowait(update)

    def start(self) -> None:
        """Begin to send, unless that has begun."""
        if not self._sender:
            self._sender = asyncio.create_task(self._send_forever())

    async def flush(self) -> None:
        """Wait until all that is queued has been sent."""
        self.start()
        await self._queue.join()

    def close(self) -> None:
        """Stop sending."""
        if self._sender:
            self._sender.cancel()

    async def _send_forever(self) -> None:
        while True:
            update = await self._queue.get()
            try:
                await self._editor.session_update(session_id=self.session_id, update=update)
            except Exception as error:  # every later turn would wait for a sender that had died
                log.warning("An update did not reach the editor: %r", error)
            finally:
                self._queue.task_done()
