"""Something that the tests need and the copy has not: in words, and as settings."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

LackKind = Literal[
    "file",
    "variable",
    "port",
    "writable",
    "read_only",
    "hidden",
    "network",
    "service",
    "package",
    "mount",
]

_SENTENCES: dict[LackKind, str] = {
    "file": "the ignored file {}, which is left out of the copy",
    "variable": "the variable {}, which is withheld because it looks like a secret",
    "port": "port {} of this machine, which the sandbox closes",
    "writable": "to write to {}, which the sandbox keeps read-only",
    "read_only": "to write to {}, which is your own and stays read-only (--in-place allows it)",
    "hidden": "{}, which cannot be seen from the copy",
    "network": "the network, which the sandbox closes (`sandbox.network = true` opens all of it)",
    "service": "a service{} that does not answer (start it, and list it in `sandbox.ports`)",
    "package": "the package {}, which is not installed for the project",
    "mount": "to rename a file from one of the sandbox's mounts to another, such as the temporary "
    "folder (copy it instead, or set `sandbox.enabled = false`)",
}
_NAMES: dict[LackKind, str] = {
    "port": "port {}",
    "writable": "write access to {}",
    "read_only": "write access to {}",
    "package": "the package {}",
    "network": "the network",
    "service": "a service{}",
    "mount": "one mount for the project and its temporary files",
}
# The lacks that a setting makes good.
_SETTINGS: dict[LackKind, str] = {
    "file": "link",
    "variable": "pass_env",
    "port": "sandbox.ports",
    "writable": "sandbox.writable",
}


@dataclass(frozen=True, order=True)
class Lack:
    """`subject` is the path, the name or the port."""

    kind: LackKind
    subject: str = ""

    def __str__(self) -> str:
        return _SENTENCES[self.kind].format(self.subject)

    @property
    def name(self) -> str:
        """The lack in a word or two."""
        return _NAMES.get(self.kind, "{}").format(self.subject)

    @property
    def can_be_granted(self) -> bool:
        """Whether a setting makes it good."""
        return self.kind in _SETTINGS


def as_settings(lacks: Iterable[Lack]) -> dict[str, list[str | int]]:
    """The values that each setting must gain, by its dotted name."""
    settings: dict[str, list[str | int]] = {}
    for lack in sorted(lacks):
        if lack.can_be_granted:
            value = int(lack.subject) if lack.kind == "port" else lack.subject
            settings.setdefault(_SETTINGS[lack.kind], []).append(value)
    return settings


def config_lines(lacks: Iterable[Lack]) -> list[str]:
    """The lines of TOML that grant what can be granted."""
    settings = as_settings(lacks).items()
    return [f"{name} = {json.dumps(values, ensure_ascii=False)}" for name, values in settings]


def advice(lacks: Iterable[Lack]) -> list[str]:
    """A line for each lack, and then how to grant them without a card."""
    ordered = sorted(lacks)
    rows = [f"The tests need {lack}." for lack in ordered]
    if lines := config_lines(ordered):
        rows += [
            "To grant that, put this at the top of .kourai.toml (or add to its lists), "
            "and run `kourai trust`:",
            *lines,
        ]
    return rows
