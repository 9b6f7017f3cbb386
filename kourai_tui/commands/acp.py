"""`kourai acp`: starts the server for editors, which is in `servers/acp`."""

import argparse
import asyncio

from kourai_tui.commands import flags
from kourai_tui.core import extras


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    flags.add_shared(parser)


def run(args: argparse.Namespace) -> int:
    """Serve on standard input and output until the editor leaves."""
    extras.require("acp")
    from kourai_tui.servers.acp import agent

    asyncio.run(agent.serve(flags.launch(args)))
    return 0
