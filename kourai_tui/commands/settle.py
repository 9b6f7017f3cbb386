"""`kourai diff`, `accept`, `discard` and `undo`: the waiting result from the shell."""

import argparse

from kourai_tui.commands import flags
from kourai_tui.core.plaintext import inert
from kourai_tui.forge import diff
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.git import ForgeError
from kourai_tui.frontends import lines


def run(args: argparse.Namespace) -> int:
    forge = Forge(flags.here())
    if args.command != "diff":
        print(inert(lines.describe(getattr(forge, args.command)())))
        return 0
    forge.refresh()
    if not forge.waiting:
        raise ForgeError("No result is waiting in this project.")
    patch = diff.unified(forge.diff(forge.ledger.base, forge.ledger.tip))
    print(inert(f"{patch}\n\n{lines.report(forge.waiting)}"))
    return 0
