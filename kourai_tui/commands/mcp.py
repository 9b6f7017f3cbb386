"""`kourai mcp`: its arguments."""

import argparse
import asyncio

from kourai_tui.commands import flags
from kourai_tui.core import extras


def arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_shared(parser, without=("--yolo", "--pipeline", "--model", "--tier", "--budget"))


def run(args: argparse.Namespace) -> int:
    extras.require("mcp")
    from kourai_tui.servers.mcp import server

    asyncio.run(server.serve(flags.launch(args)))
    return 0
