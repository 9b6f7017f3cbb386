"""Checks that the path of a call names an ordinary file, and says what to try if it does not."""

import difflib
import os
import stat

from kourai_tui.tools.base import ToolError
from kourai_tui.tools.call import Call


def require_file(call: Call) -> int:
    """Return the size of the call's file. Raise `ToolError` if it is missing or not a file."""
    try:
        status = call.path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise ToolError(f"{call.shown_path} does not exist. {_suggest_names(call)}") from None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{call.shown_path} is a folder. Name a file in it; list_dir shows them.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{call.shown_path} is a pipe, socket or device, not a file.")
    return status.st_size


def _suggest_names(call: Call) -> str:
    folder = call.path.parent
    neighbours = os.listdir(folder) if folder.is_dir() else []
    similar = difflib.get_close_matches(call.path.name, neighbours)
    if not similar:
        return "Find the file with glob."
    names = ", ".join(call.floor.show(folder / name) for name in similar)
    return f"Nearby: {names}."
