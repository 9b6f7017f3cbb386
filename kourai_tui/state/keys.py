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
_SHORTEST_SECRET = 12
_SHORTEST_PASSED = 6
# Such as OPENAI_API_KEY, GITHUB_TOKEN, AWS_SECRET_ACCESS_KEY or OTEL_EXPORTER_OTLP_HEADERS.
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
    # A provider's prefix, then 20 or more characters with a digit or a capital among them.
    rf"(?<![\w-])(?:{'|'.join(_TOKEN_STARTS)})(?=[\w-]{{0,200}}[0-9A-Z])[\w-]{{20,}}"
    # An AWS access key id.
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    # A long bearer token that holds a digit.
    r"|(?<=Bearer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*"
)
# Every shape holds one of these, and they are far quicker to look for.
_SIGNS = (*_TOKEN_STARTS, "AKIA", "ASIA", "Bearer ")
# The password in postgres://user:password@host.
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,200}:)([^\s/@]{1,500})(?=@)")
# What source code has in that place instead of a password.
_PLACEHOLDER = re.compile(
    r"""(?x)
    [$\#]?\{.*\}               # {password}, ${PASSWORD}, #{password}, {{password}}
    | \$\(.*\) | \\\(.*\)      # $(PASSWORD), \(password)
    | \$(?:[A-Z_]+|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)  # $PASSWORD, $password, $dbPassword, $1
    | %(?:\(\w+\))?[sv] | %\w+%  # %s, %(password)s, %PASSWORD%
    | <[\w-]+> | \[[A-Za-z_-]+\]  # <password>, [YOUR-PASSWORD]
    | ["'`][+.,].*[+.,]["'`]   # "+password+"
    """
)

# The keys that this process has handled, and the variables that it looked for keys in.
_seen_keys: set[str] = set()
_seen_names: set[str] = set()
_short_secrets: set[str] = set()


@dataclass(frozen=True)
class Key:
    """An API key, and where it was found.

    `source` is for people: `$OPENAI_API_KEY`, `the system keyring` or a file's path.
    """

    value: str = field(repr=False)
    source: str


def key_file() -> Path:
    """The file that lists the stored keys, and holds them where there is no keyring."""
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
    stored = entry.get("key")
    if isinstance(stored, str) and stored:
        return Key(remember(stored), str(key_file()))
    return None


def source(provider: str, env_name: str = "") -> str:
    """Where a key is kept, or "". Unlike `find`, it never waits for a keyring to unlock."""
    in_keyring = _entries().get(provider, {}).get("keyring")
    if in_keyring and not os.environ.get(env_name, "").strip():
        return KEYRING
    key = find(provider, env_name)
    return key.source if key else ""


def store(provider: str, value: str) -> str:
    """Keep a key in the keyring, else in a file that only the user can read. Return where."""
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
    """Strip the spaces and quotes around a pasted key. `origin` names it in the error."""
    value = value.strip().strip("\"'")
    if not re.fullmatch(r"[!-~]+", value):
        raise ConfigError(
            f"{origin} is empty or holds a space, a line break or a character outside ASCII. "
            "Copy it again from the provider's site."
        )
    return value


def remember(value: str) -> str:
    """Have `mask` hide this key from here on, and return it."""
    _seen_keys.add(value)
    return value


def remember_passed(value: str) -> None:
    """Have `mask` hide a secret that commands are given, even a short one.

    Hiding a few characters, or a plain word such as "postgres", would mangle ordinary text.
    """
    value = value.strip()
    if _SHORTEST_PASSED <= len(value) < _SHORTEST_SECRET and not (
        value.isalpha() and value.islower()
    ):
        _short_secrets.add(value)


def is_secret_name(env_name: str) -> bool:
    """Whether an environment variable must be kept from child processes."""
    return env_name in _seen_names or _sounds_secret(env_name)


def mask(text: str) -> str:
    """Hide every key that this process holds, and anything shaped like one."""
    return masker()(text) if text else ""


def masker() -> Callable[[str], str]:
    """Return a function that works like `mask`, but gathers the secrets once for many texts."""
    secrets = _known_secrets()

    def hide(text: str) -> str:
        for value in secrets:
            text = text.replace(value, HIDDEN)
        if any(sign in text for sign in _SIGNS):
            text = _SHAPES.sub(HIDDEN, text)
        return _URL_PASSWORD.sub(_without_password, text)

    return hide


def _without_password(address: re.Match[str]) -> str:
    start, password = address.groups()
    return address[0] if _PLACEHOLDER.fullmatch(password) else start + HIDDEN


def _known_secrets() -> list[str]:
    """The secrets in memory, in the environment and in the key file.

    The longest come first, since a secret may hold a shorter one.
    """
    known = set(_seen_keys)
    for name in filter(is_secret_name, os.environ):
        value = os.environ.get(name, "").strip()
        # A variable such as SSH_KEY holds a path, which is no secret and is needed in output.
        if not os.path.exists(value):
            known.add(value)
    with contextlib.suppress(StorageError):
        known.update(str(entry.get("key", "")) for entry in _entries().values())
    secrets = [value for value in known if len(value) >= _SHORTEST_SECRET]
    return sorted([*secrets, *_short_secrets], key=len, reverse=True)


@functools.cache
def _sounds_secret(env_name: str) -> bool:
    return bool(_SECRET_NAME.search(env_name))


def _entries() -> dict[str, dict[str, Any]]:
    """The key file's entries by provider: `{"keyring": True}` or `{"key": value}`."""
    entries = read_json(key_file(), VERSION).get("keys", {})
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise StorageError(f"{key_file()} is damaged. Move it away and add your key again.")
    return entries


def _account(provider: str) -> str:
    """The name under which the keyring holds a provider's key."""
    # Each KOURAI_HOME has its own keys, though the keyring is shared.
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
    """Try to store a key in the keyring, and return whether it is there."""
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
