"""Finds, stores and hides API keys. A project's own files are never a source."""

import contextlib
import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kourai_tui.core.errors import ConfigError
from kourai_tui.state import paths
from kourai_tui.state.files import StorageError, locked, read_json, write_json

VERSION = 1
SERVICE = "kourai"
HIDDEN = "[hidden]"
KEYRING = "the system keyring"

# Shorter values are placeholders such as "ollama", and hiding them would mangle ordinary text.
_SHORTEST = 12
_SHORTEST_PASSED = 6
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEYS?|KEY|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT)$"
    r"|(?:^|_)(?:API_?KEY|SECRET)_|^PGPASSWORD$|_CUSTOM_HEADERS$|^OTEL_.*_HEADERS$",
    re.IGNORECASE,
)
_TOKEN_STARTS = (
    *("sk-", "xai-", "csk-", "tvly-", "glpat-", "gsk_", "github_pat_", "hf_", "AIza"),
    *(f"xox{kind}-" for kind in "abprs"),
    *(f"gh{kind}_" for kind in "pousr"),
)
_SHAPES = re.compile(
    rf"(?<![\w-])(?:{'|'.join(_TOKEN_STARTS)})(?=[\w-]{{0,200}}[0-9A-Z])[\w-]{{20,}}"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|(?<=Bearer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*"
)
# Every shape holds one of these, and they are far quicker to look for.
_SIGNS = (*_TOKEN_STARTS, "AKIA", "ASIA", "Bearer ")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,200}:)[^\s/@]{1,500}(?=@)")

_seen_keys: set[str] = set()
_seen_names: set[str] = set()
_short_secrets: set[str] = set()


@dataclass(frozen=True)
class Key:
    """`source` is for people: `$OPENAI_API_KEY`, `the system keyring` or a file's path."""

    value: str = field(repr=False)
    source: str


def key_file() -> Path:
    # With the data, not the config: people publish their config folders.
    return paths.data_dir() / "keys.json"


def find(provider: str, env_name: str = "") -> Key | None:
    """The key from the environment, else the system keyring, else the key file."""
    if env_name:
        _seen_names.add(env_name)
        if value := os.environ.get(env_name, "").strip():
            return Key(remember(value), f"${env_name}")
    entry = _entries().get(provider, {})
    if entry.get("keyring") and (value := _from_keyring(provider)):
        return Key(remember(value), KEYRING)
    if isinstance(stored := entry.get("key"), str) and stored:
        return Key(remember(stored), str(key_file()))
    return None


def source(provider: str, env_name: str = "") -> str:
    """Where a key is kept, or "". Unlike `find`, it never waits for a keyring to unlock."""
    if _entries().get(provider, {}).get("keyring") and not os.environ.get(env_name, "").strip():
        return KEYRING
    key = find(provider, env_name)
    return key.source if key else ""


def store(provider: str, value: str) -> str:
    """Keep a key in the keyring, else in a file that only the user can read. Says where."""
    value = remember(validated(value))
    with locked(key_file()):
        entries = _entries()
        in_keyring = _to_keyring(provider, value)
        entries[provider] = {"keyring": True} if in_keyring else {"key": value}
        write_json(key_file(), VERSION, {"keys": entries})
    return KEYRING if in_keyring else str(key_file())


def forget(provider: str) -> bool:
    """Delete a stored key, and say whether there was one."""
    with locked(key_file()):
        entries = _entries()
        entry = entries.pop(provider, None)
        if entry is None:
            return False
        if entry.get("keyring"):
            _delete_from_keyring(provider)
        write_json(key_file(), VERSION, {"keys": entries})
    return True


def validated(value: str, origin: str = "The key") -> str:
    """A pasted key without the space or quotes around it."""
    value = value.strip().strip("\"'")
    if not re.fullmatch(r"[!-~]+", value):
        raise ConfigError(
            f"{origin} is empty or holds a space, a line break or a character outside ASCII. "
            "Copy it again from the provider's site."
        )
    return value


def remember(value: str) -> str:
    """Have `mask` hide this key from now on."""
    _seen_keys.add(value)
    return value


def remember_passed(value: str) -> None:
    """Have `mask` hide a secret that commands are given, even a short one.

    Hiding a few characters, or a plain word such as "postgres", would mangle ordinary text.
    """
    value = value.strip()
    if _SHORTEST_PASSED <= len(value) < _SHORTEST and not (value.isalpha() and value.islower()):
        _short_secrets.add(value)


def is_secret_name(env_name: str) -> bool:
    """Whether an environment variable must be kept from child processes."""
    return env_name in _seen_names or _sounds_secret(env_name)


def mask(text: str) -> str:
    """Hide every key that this process holds, and anything shaped like one."""
    return masker()(text) if text else ""


def masker() -> Callable[[str], str]:
    """`mask`, for many texts in a row."""
    known = set(_seen_keys)
    for name in filter(is_secret_name, os.environ):
        # A variable such as SSH_KEY holds a path, which is no secret and is needed in output.
        if not os.path.exists(value := os.environ.get(name, "").strip()):
            known.add(value)
    with contextlib.suppress(StorageError):
        known.update(str(entry.get("key", "")) for entry in _entries().values())
    secrets = sorted((value for value in known if len(value) >= _SHORTEST), key=len, reverse=True)
    secrets += sorted(_short_secrets, key=len, reverse=True)

    def hide(text: str) -> str:
        for value in secrets:
            text = text.replace(value, HIDDEN)
        if any(sign in text for sign in _SIGNS):
            text = _SHAPES.sub(HIDDEN, text)
        return _URL_PASSWORD.sub(rf"\1{HIDDEN}", text)

    return hide


@functools.cache
def _sounds_secret(env_name: str) -> bool:
    return bool(_SECRET_NAME.search(env_name))


def _entries() -> dict[str, dict[str, Any]]:
    entries = read_json(key_file(), VERSION).get("keys", {})
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise StorageError(f"{key_file()} is damaged. Move it away and add your key again.")
    return entries


def _account(provider: str) -> str:
    """Each KOURAI_HOME has its own keys, though the keyring is shared."""
    return f"{provider} ({paths.config_dir()})" if os.environ.get("KOURAI_HOME") else provider


# Keyring backends raise their own exceptions (D-Bus, Win32), so these catch broadly.


def _from_keyring(provider: str) -> str:
    import keyring

    try:
        return keyring.get_password(SERVICE, _account(provider)) or ""
    except Exception as error:
        raise StorageError(
            f"The key for {provider} is in the system keyring, which did not open "
            f"({type(error).__name__}). Unlock it, or add the key again with /model."
        ) from None


def _to_keyring(provider: str, value: str) -> bool:
    import keyring

    try:
        keyring.set_password(SERVICE, _account(provider), value)
        # The null backend accepts a password and keeps nothing.
        return keyring.get_password(SERVICE, _account(provider)) == value
    except Exception:
        return False


def _delete_from_keyring(provider: str) -> None:
    import keyring

    try:
        if keyring.get_password(SERVICE, _account(provider)) is not None:
            keyring.delete_password(SERVICE, _account(provider))
    except Exception:
        raise StorageError(
            f"The system keyring did not delete the key for {provider}. Unlock it and try again."
        ) from None
