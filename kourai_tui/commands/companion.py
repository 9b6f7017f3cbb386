"""`kourai companion`: the small pane that watches the user's own work."""

import argparse
import sys

from kourai_tui.commands import flags
from kourai_tui.core.errors import ConfigError, KouraiError


def run(args: argparse.Namespace) -> int:
    """Show the pane until the user closes it."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ConfigError("The companion needs a terminal.")
    from kourai_tui.screens.game.companion import CompanionApp
    from kourai_tui.state import logs

    logs.start_logging()
    app = CompanionApp(flags.here())
    app.run_until_stopped()
    if app.fault:
        raise KouraiError(app.fault)
    return app.return_code or 0
