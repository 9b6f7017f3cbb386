"""A yes-or-no question at the shell."""

import sys

from kourai_tui.core.errors import ConfigError


def agrees(question: str, purpose: str) -> bool:
    """Ask at the terminal, and return whether the answer was yes.

    Without a terminal it raises an error, in which `purpose` completes "Add --yes to".
    """
    if not (sys.stdin and sys.stdin.isatty()):
        raise ConfigError(f"There is no terminal to ask in. Add --yes to {purpose}.")
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
