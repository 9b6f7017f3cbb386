"""Lets work that must not be cut off finish, however often the user presses Esc."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Await `work`. A cancel calls `on_cancel` at once, and takes effect when the work is done.

    A thread cannot be cancelled, so this is how to know that it has left a forge.
    """
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await _until_done(task)
        raise


async def despite_cancel(work: Awaitable[T]) -> T:
    """Await `work`, and ignore any cancel meanwhile. For cleaning up after one."""
    task = asyncio.ensure_future(work)
    await _until_done(task)
    return task.result()


async def _until_done(task: asyncio.Future[T]) -> None:
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait((task,))
