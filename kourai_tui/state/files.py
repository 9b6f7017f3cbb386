"""Atomic writes, locks and versioned JSON: what every stored format is built on."""

import contextlib
import json
import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kourai_tui.core.errors import KouraiError, explain


class StorageError(KouraiError):
    """A stored file could not be read or written."""


def damaged(path: Path) -> StorageError:
    """The error to raise for a stored file whose content makes no sense."""
    return StorageError(f"{path} is damaged. Move it away and Kourai starts a new one.")


def write_atomic(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace `path` in one step, so that a crash leaves the old bytes or the new ones."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".kourai-", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        os.chmod(temporary, mode)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def rewrite(path: Path, data: bytes) -> None:
    """Replace an existing file in one step, keeping its permissions."""
    write_atomic(path, data, stat.S_IMODE(path.stat().st_mode))


@contextlib.contextmanager
def locked(path: Path, timeout: float = 10) -> Iterator[None]:
    """Keep other Kourai processes away from `path` during a read, change and write."""
    import filelock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{path}.lock", timeout=timeout)
        lock.acquire()
    except filelock.Timeout:
        raise StorageError(f"Another Kourai is holding {path}. Try again.") from None
    except OSError as error:
        raise StorageError(f"Could not write beside {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, version: int, data: Mapping[str, Any]) -> None:
    """Store an object with its format's version, in one step, for only the user to read."""
    try:
        write_atomic(path, json.dumps({"version": version, **data}, indent=1).encode())
    except OSError as error:
        raise StorageError(
            f"Could not save {path}: {error.strerror}. The last saved version is intact."
        ) from error


def read_json(path: Path, version: int) -> dict[str, Any]:
    """The stored object, empty where there is no file. `version` is the newest one understood."""
    try:
        data = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise StorageError(explain(error)) from error
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or not isinstance(data.get("version"), int):
        raise damaged(path)
    if data["version"] > version:
        raise StorageError(f"{path} was written by a newer Kourai. Upgrade to open it.")
    return data
