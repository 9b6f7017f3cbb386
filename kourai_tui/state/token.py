"""The bearer token that Kourai's servers require and its calls to them carry."""

import os
import re
import secrets
from pathlib import Path

from kourai_tui.state import files, keys, paths

VARIABLE = "KOURAI_TOKEN"
VERSION = 1


def file() -> Path:
    return paths.data_dir() / "token.json"


def own() -> str:
    """From the environment, else from the file; empty where there is neither."""
    if given := _variable(VARIABLE):
        return given
    stored = files.read_json(file(), VERSION).get("token")
    return keys.remember(stored) if isinstance(stored, str) and stored else ""


def ensure() -> str:
    with files.locked(file()):
        if not own():
            files.write_json(file(), VERSION, {"token": secrets.token_urlsafe(32)})
    return own()


def variable_for(name: str) -> str:
    return f"KOURAI_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_TOKEN"


def of(name: str) -> str:
    """The token that the user set for this one agent."""
    return _variable(variable_for(name))


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    return value and keys.remember(keys.validated(value, name))
