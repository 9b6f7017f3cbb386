"""`kourai recover`: settles an order in place that was cut short."""

import argparse

from kourai_tui.commands import flags
from kourai_tui.core.plaintext import inert
from kourai_tui.forge import recovery
from kourai_tui.forge.project import Project


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "choice", nargs="?", choices=("keep", "undo"), help="without it, only say what happened"
    )


def run(args: argparse.Namespace) -> int:
    """Keep the order's work, take it back, or describe it."""
    project = Project(flags.here())
    project.refresh()
    if not project.ledger.cut_short:
        print("No order was cut short in this project.")
    elif args.choice:
        print(inert(recovery.recover(project, keep=args.choice == "keep")))
    else:
        print(inert(f"{recovery.describe(project)} {recovery.WAY_OUT}"))
    return 0
