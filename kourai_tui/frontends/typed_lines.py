"""Reads the lines that the user types, or that a script pipes in, without blocking the loop."""

import asyncio
import contextlib
import sys
import threading


class TypedLines:
    """Standard input as a queue of lines. A line that ends in a backslash goes on in the next."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[str | None] = asyncio.Queue()  # None marks the end
        self._put_back: str | None = None
        self._aborted = False

    def start(self) -> None:
        """Begin to read, in a thread."""
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read_all, args=(loop,), daemon=True).start()

    async def next(self) -> str | None:
        """Wait for the next line. At the end of the input, and ever after, return None."""
        if self._put_back is not None and not self._aborted:
            again = self._put_back
            self._put_back = None
            return again
        line = await self._queue.get()
        if line is None or self._aborted:
            self.end()  # for the next call to find
            return None
        if line.endswith("\\"):
            continuation = await self.next() or ""
            return f"{line[:-1]}\n{continuation}"
        return line.strip()

    def put_back(self, line: str) -> None:
        """Have `next` return this line once more."""
        self._put_back = line

    def end(self) -> None:
        """End the input after the lines that have arrived."""
        self._queue.put_nowait(None)

    def abort(self) -> None:
        """End the input at once, dropping the lines that have arrived."""
        self._aborted = True
        self.end()

    def _read_all(self, loop: asyncio.AbstractEventLoop) -> None:
        # Unbuffered, since Python cannot exit while a thread holds the lock of a buffered stdin.
        with (
            contextlib.suppress(RuntimeError),  # the loop has closed
            open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw,
        ):
            with contextlib.suppress(OSError):  # the terminal has hung up
                for line in raw:
                    text = line.decode(errors="replace").rstrip("\r\n")
                    loop.call_soon_threadsafe(self._queue.put_nowait, text)
            loop.call_soon_threadsafe(self.end)
