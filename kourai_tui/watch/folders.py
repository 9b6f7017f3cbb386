"""Tells when anything changes in a set of folders, at almost no cost while nothing does."""

import threading
from collections.abc import Callable, Collection
from pathlib import Path

import watchfiles

_STEP_MS, _POLL_MS = 400, 5000


class FolderWatch:
    """Each folder is watched without those inside it, so ignored trees use up no watches.

    `changed` and `warn` are called from another thread. `changed` is also called once a new set
    is being watched, since something may have happened just before. It is not called for the
    paths in `ignored`.
    """

    def __init__(self, changed: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._changed, self._warn = changed, warn
        self._folders: frozenset[Path] = frozenset()
        self._running: tuple[threading.Thread, threading.Event] | None = None
        self._polling: bool | None = None
        self._stale = self._closed = False
        self.ignored: frozenset[str] = frozenset()

    def watch(self, folders: Collection[Path]) -> None:
        """Blocks for a moment if the set is new."""
        if not self._closed and (self._stale or frozenset(folders) != self._folders):
            self._stop()
            self._folders, self._stale, stop = frozenset(folders), False, threading.Event()
            thread = threading.Thread(target=self._run, args=(self._folders, stop), daemon=True)
            self._running = (thread, stop)
            thread.start()

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[1].set()
            running[0].join()

    def _run(self, folders: frozenset[Path], stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._follow([folder for folder in folders if folder.is_dir()], folders, stop)
            except FileNotFoundError:  # a folder went just as its watch was set
                stop.wait(1)
            except (OSError, RuntimeError) as error:
                if self._polling:
                    self._warn(f"Saves can no longer be watched: {error}")
                    return
                self._warn(f"The system refused a file watch ({error}), so saves are polled for.")
                self._polling = True

    def _follow(self, present: list[Path], folders: frozenset[Path], stop: threading.Event) -> None:
        batches = watchfiles.watch(
            *present,
            watch_filter=None,
            recursive=False,
            step=_STEP_MS,
            debounce=_STEP_MS,
            stop_event=stop,
            rust_timeout=_STEP_MS * 2,
            yield_on_timeout=True,
            force_polling=self._polling,
            poll_delay_ms=_POLL_MS,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            # A folder that was deleted and made again has lost its watch.
            gone = (path for kind, path in batch if kind == watchfiles.Change.deleted)
            self._stale |= any(Path(path) in folders for path in gone)
            if not number or any(path not in self.ignored for _, path in batch):
                self._changed()
