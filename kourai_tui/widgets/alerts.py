"""Gets the attention of a user who is in another window."""

import os
from typing import Any

from textual.app import App


def send(app: App[Any], text: str) -> None:
    """Ring the bell, and ask the terminal for a desktop notification."""
    app.bell()
    term = os.environ.get("TERM", "")
    urxvt_style = term.startswith(("foot", "rxvt")) or "VTE_VERSION" in os.environ
    # Terminals take a notification as either OSC 777 or OSC 9.
    code = f"\x1b]777;notify;Kourai;{text}\a" if urxvt_style else f"\x1b]9;Kourai: {text}\a"
    if "TMUX" in os.environ:  # asks tmux to pass the code on to the terminal
        code = f"\x1bPtmux;\x1b{code}\x1b\\"
    # Textual has no public way to send a terminal code.
    if app._driver:
        app._driver.write(code)
