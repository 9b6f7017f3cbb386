"""`kourai tools`: lists the tool catalogue."""

import argparse
import json

from kourai_tui.commands import flags
from kourai_tui.state import config


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--json", action="store_true", help="print it with each tool's schema")


def run(args: argparse.Namespace) -> int:
    """Print each tool with its description's first sentence, or why it is unavailable."""
    from kourai_tui.tools import registry

    tools = registry.listing(config.load(flags.here()).settings)
    if args.json:
        print(json.dumps(tools, indent=1))
        return 0
    for tool in tools:
        if tool["available"]:
            about = tool["description"].partition(". ")[0].rstrip(".")
        else:
            about = f"unavailable: {tool['reason']}"
        print(f"{tool['name']:<20}{tool['category']:<13}{about}")
    return 0
