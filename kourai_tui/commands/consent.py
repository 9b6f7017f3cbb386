"""A yes-or-no question at the shell."""

import sys

from kourai_tui.core.errors import ConfigError


def agrees(question: str, purpose: str) -> bool:
    """`purpose` completes "Add --yes to", for where there is nobody to ask."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise ConfigError(f"There is no terminal to ask in. Add --yes to {purpose}.")
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
