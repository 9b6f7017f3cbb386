"""The bearer token that Kourai's servers require and its calls to them carry."""

import os
import re
import secrets
from pathlib import Path

from kourai_tui.state import files, keys, paths

VARIABLE = "KOURAI_TOKEN"
VERSION = 1


def file() -> Path:
    """Where this machine's token is stored."""
    return paths.data_dir() / "token.json"


def own() -> str:
    """This machine's token, from the environment or else the file; empty if it has none."""
    if given := _from_variable(VARIABLE):
        return given
    stored = files.read_json(file(), VERSION).get("token")
    return keys.remember(stored) if isinstance(stored, str) and stored else ""


def ensure() -> str:
    """Return this machine's token, making and storing one if it has none."""
    with files.locked(file()):
        if not own():
            files.write_json(file(), VERSION, {"token": secrets.token_urlsafe(32)})
    return own()


def variable_for(name: str) -> str:
    """The environment variable for one agent's token, such as `KOURAI_TECHNE_TOKEN`."""
    return f"KOURAI_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_TOKEN"


def of(name: str) -> str:
    """The token that the user set for this one agent, or else an empty string."""
    return _from_variable(variable_for(name))


def _from_variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        return ""
    return keys.remember(keys.validated(value, name))
