"""Tells when anything changes in a set of folders, at almost no cost while nothing does."""

import threading
from collections.abc import Callable, Collection
from pathlib import Path

import watchfiles

# How often the thread looks for notifications, and how often it polls if it can have none.
_STEP_MS = 400
_POLL_MS = 5000


class FolderWatch:
    """Watches folders from a thread, each without those inside it, so ignored trees cost nothing.

    Args:
        changed: Called from that thread after a change. It is also called once a new set is being
            watched, since something may have happened just before.
        warn: Called from that thread if the system refuses a watch.

    Attributes:
        ignored: The paths whose changes do not count.
    """

    def __init__(self, changed: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._changed = changed
        self._warn = warn
        self._folders: frozenset[Path] = frozenset()
        self._thread: threading.Thread | None = None
        self._stop_thread = threading.Event()
        self._polling = False
        self._lost_a_watch = False
        self._closed = False
        self.ignored: frozenset[str] = frozenset()

    def watch(self, folders: Collection[Path]) -> None:
        """Watch these folders in place of the earlier ones. Blocks for a moment if they differ."""
        wanted = frozenset(folders)
        if self._closed or (wanted == self._folders and not self._lost_a_watch):
            return
        self._stop()
        self._folders = wanted
        self._lost_a_watch = False
        self._stop_thread = threading.Event()
        thread = threading.Thread(target=self._run, args=(wanted, self._stop_thread), daemon=True)
        self._thread = thread
        thread.start()

    def close(self) -> None:
        """Stop watching for good."""
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        thread = self._thread
        self._thread = None
        if thread:
            self._stop_thread.set()
            thread.join()

    def _run(self, folders: frozenset[Path], stop: threading.Event) -> None:
        """Follow the folders until stopped, falling back on polling if watches are refused."""
        while not stop.is_set():
            try:
                self._follow(folders, stop)
            except FileNotFoundError:  # a folder went just as its watch was set
                stop.wait(1)
            except (OSError, RuntimeError) as error:
                if self._polling:
                    self._warn(f"Saves can no longer be watched: {error}")
                    return
                self._warn(f"The system refused a file watch ({error}), so saves are polled for.")
                self._polling = True

    def _follow(self, folders: frozenset[Path], stop: threading.Event) -> None:
        present = [folder for folder in folders if folder.is_dir()]
        batches = watchfiles.watch(
            *present,
            watch_filter=None,
            recursive=False,
            step=_STEP_MS,
            debounce=_STEP_MS,
            stop_event=stop,
            rust_timeout=_STEP_MS * 2,
            yield_on_timeout=True,
            force_polling=True if self._polling else None,  # None lets watchfiles decide
            poll_delay_ms=_POLL_MS,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            # A folder that was deleted and made again has lost its watch.
            gone = (path for kind, path in batch if kind == watchfiles.Change.deleted)
            if any(Path(path) in folders for path in gone):
                self._lost_a_watch = True
            if number == 0 or any(path not in self.ignored for _, path in batch):
                self._changed()
