"""`kourai forges`: the results that wait in all of the project's forges."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING

from kourai_tui.commands import flags
from kourai_tui.core.plaintext import inert
from kourai_tui.state import keys

if TYPE_CHECKING:
    from pathlib import Path


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    parser.add_argument(
        "--prove", action="store_true", help="first prove the stale results again; needs no model"
    )


def run(args: argparse.Namespace) -> int:
    """Print the inbox."""
    from kourai_tui.forge.project import Project  # an order may begin with "forges" too
    from kourai_tui.orders import inbox

    project = Project(flags.here())
    if args.prove:
        _prove_stale(project.start)
    items = inbox.read(project)
    if args.json:
        print(keys.mask(json.dumps([item.to_json() for item in items], indent=1)))
        return 0
    print(keys.mask(inbox.describe(project, items)))
    if items:
        print("\nNext: `kourai diff`, `accept` or `discard`, with --forge NAME.", file=sys.stderr)
    if any(item.stale and not item.clashes for item in items):
        print("`kourai forges --prove` measures the stale ones again.", file=sys.stderr)
    return 0


def _prove_stale(start: Path) -> None:
    import asyncio
    import contextlib

    from kourai_tui.frontends import headless, printing
    from kourai_tui.orders import reproving
    from kourai_tui.orders.session import Session

    async def prove_each() -> None:
        main = Session(
            start, {"in_place": False}, emit=lambda event: None, ask=headless.decline, headless=True
        )
        async with contextlib.aclosing(main):
            for name in await reproving.stale_forges(main):
                if name == main.forge.name:
                    notice = await reproving.prove_again(main, in_interface=False)
                else:
                    notice = await reproving.prove_again_beside(main, name, in_interface=False)
                if notice:
                    printing.write(inert(notice.text), sys.stderr)

    asyncio.run(prove_each())
