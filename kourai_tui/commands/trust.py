"""`kourai trust`: shows what a project's settings ask for, and grants it."""

import argparse

from kourai_tui.commands import flags
from kourai_tui.commands.consent import agrees
from kourai_tui.core.plaintext import inert
from kourai_tui.state import config, paths, trust


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--revoke", action="store_true", help="take the trust back")


def run(args: argparse.Namespace) -> int:
    """Show the settings that wait for trust and ask for it, or take the trust back."""
    import tomli_w

    root = paths.project_root(flags.here())
    if args.revoke:
        trust.revoke(root)
        print("This project is no longer trusted.")
        return 0
    asked = config.load(flags.here()).untrusted
    if not asked:
        print(f"Nothing in this project's {config.PROJECT_FILE} is waiting for trust.")
        return 0
    print(f"This project asks for:\n\n{inert(tomli_w.dumps(asked))}")
    if not (args.yes or agrees("Trust these settings?", "trust these settings")):
        print("Not trusted.")
        return 0
    trust.grant(root, asked)
    print("Trusted. A change to these settings will need your trust again.")
    return 0
