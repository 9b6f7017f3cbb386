"""`kourai acp`: its arguments."""

import argparse
import asyncio

from kourai_tui.commands import flags
from kourai_tui.core import extras


def arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_shared(parser)


def run(args: argparse.Namespace) -> int:
    extras.require("acp")
    from kourai_tui.servers.acp import agent

    asyncio.run(agent.serve(flags.launch(args)))
    return 0
