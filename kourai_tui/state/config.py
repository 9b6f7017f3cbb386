"""Loads settings from the user's file, the project's file, the environment and flags."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.core import bundled
from kourai_tui.core.cast import CAST
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import files, keys, paths, rules, schema, textfile, trust
from kourai_tui.state.settings import Settings

VERSION = 1
PROJECT_FILE = ".kourai.toml"
_VARIABLES = {
    "KOURAI_MODEL": "model",
    "KOURAI_BASE_URL": "base_url",
    "KOURAI_MAX_ITERATIONS": "max_iterations",
}


@dataclass(frozen=True)
class Config:
    """`untrusted` holds what the project asked for and does not get until the user trusts it."""

    settings: Settings
    untrusted: Mapping[str, Any]
    notices: tuple[str, ...] = ()


def load(start: Path, flags: Mapping[str, Any] | None = None) -> Config:
    """Later sources win: user, project, environment, flags."""
    root = paths.project_root(start)
    safe, privileged, personal = trust.split(project_table(start))
    trusted = not privileged or trust.is_trusted(root, privileged)
    merged = _read(paths.config_file())
    for layer in (safe, privileged if trusted else {}):
        merged = _merge(merged, layer)
    for layer in (_environment(), dict(flags or {})):
        if "model" in layer:
            merged.pop("models", None)  # "one model for all agents" outranks a file's choices
        merged = _merge(merged, layer)
    notices = []
    if not trusted:
        notices.append(
            f"{PROJECT_FILE} sets {', '.join(privileged)}: ignored until you run `kourai trust`."
        )
    if personal:
        notices.append(f"{PROJECT_FILE} sets {', '.join(personal)}, which only you can set.")
    settings: Settings = schema.build(Settings, merged)
    try:
        rules.configured(settings.permissions)
    except ConfigError as error:  # the gate refuses it, and much works without the gate
        notices.append(f"No order can run until [permissions] is mended: {error}")
    return Config(settings, {} if trusted else privileged, tuple(notices))


def project_table(start: Path) -> dict[str, Any]:
    """The project's files from its top down to `start`; the nearest wins."""
    start = start.resolve()
    root = paths.project_root(start)
    merged: dict[str, Any] = {}
    for folder in reversed((start, *start.parents)):
        if folder.is_relative_to(root):
            merged = _merge(merged, _read(folder / PROJECT_FILE))
    return merged


def save(changes: Mapping[str, Any]) -> None:
    """Set dotted keys in the user's file, keeping its comments. None removes a key."""
    import tomlkit

    path = paths.config_file().resolve()
    with files.locked(path):
        _read(path)  # a broken file is reported, never overwritten
        source = path if path.exists() else bundled.ASSETS / "config.toml"
        document = tomlkit.parse(textfile.read_text(source))
        for dotted, value in changes.items():
            *sections, name = dotted.split(".")
            table: Any = document
            for section in sections:
                table = table.setdefault(section, tomlkit.table())
            if value is None:
                table.pop(name, None)
            else:
                table[name] = value
        text = tomlkit.dumps(document)
        _parse(text, path)
        try:
            files.write_atomic(path, text.encode())
        except OSError as error:
            raise files.StorageError(f"Could not save {path}: {error.strerror}.") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        # A link to any other device could be read without end.
        if path.exists() and not (path.is_file() or path.samefile(os.devnull)):
            raise ConfigError(f"{path} is not an ordinary file. Move it away.")
        return _parse(textfile.read_text(path), path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ConfigError(f"Could not read {path}: {error.strerror}.") from error


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
        if (version := table.pop("version", VERSION)) != VERSION:
            schema.build(int, version, "version")
            raise ConfigError(f"`version` is not {VERSION}. Upgrade Kourai to read this file.")
        settings: Settings = schema.build(Settings, table)
        for section in ("models", "agents"):
            for name in getattr(settings, section):
                if name not in CAST:
                    hint = schema.suggestion(name.lower(), CAST)
                    raise ConfigError(f"`{section}.{name}` names no agent.{hint}")
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}{_quoted_line(text, str(error))}") from None
    except RecursionError:
        raise ConfigError(f"{path}: its lists or tables are nested too deeply.") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return table


def _quoted_line(text: str, error: str) -> str:
    """With escapes, since the culprit may be a character that no editor shows."""
    found = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    return f": {keys.mask(line)[:120]!r}" if line.strip() else ""


def _environment() -> dict[str, Any]:
    found: dict[str, Any] = {
        key: value
        for name, key in _VARIABLES.items()
        if (value := os.environ.get(name, "").strip())
    }
    if rounds := found.get("max_iterations"):
        if not rounds.isdecimal():
            raise ConfigError(f"KOURAI_MAX_ITERATIONS must be a whole number, not {rounds!r}.")
        found["max_iterations"] = int(rounds)
    return found


def _merge(low: dict[str, Any], high: Mapping[str, Any], adding: bool = False) -> dict[str, Any]:
    """Permission lists add up, so that a project cannot drop one of the user's denials."""
    merged = dict(low)
    for key, value in high.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            merged[key] = _merge(old, value, adding=key == "permissions")
        else:
            merged[key] = [*old, *value] if adding and old else value
    return merged
