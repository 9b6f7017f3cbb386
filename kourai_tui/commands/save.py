"""`kourai save`: exports, imports or resets the game's save."""

import argparse
import os
from pathlib import Path

from kourai_tui.commands.consent import agrees
from kourai_tui.core.errors import ConfigError
from kourai_tui.core.plaintext import inert

_RESET_QUESTION = "Start the game again? A copy of the old save is kept."


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("action", choices=("export", "import", "reset"))
    parser.add_argument("file", nargs="?", metavar="FILE", help="for export and import")
    parser.add_argument("--yes", action="store_true", help="reset without asking")


def run(args: argparse.Namespace) -> int:
    """Do the action, and say what happened and where the old save is kept."""
    from kourai_tui.game.progress import from_data
    from kourai_tui.state.saves import SaveFile

    takes_file = args.action != "reset"
    if bool(args.file) != takes_file:
        raise ConfigError("Say `kourai save export FILE`, `import FILE` or `reset`.")
    save = SaveFile(check=from_data)
    old_save = None
    if args.action == "export":
        save.export(Path(os.path.expanduser(args.file)))
        outcome = f"Exported to {args.file}."
    elif args.action == "import":
        old_save = save.import_from(Path(os.path.expanduser(args.file)))
        outcome = f"Imported {args.file}."
    elif args.yes or agrees(_RESET_QUESTION, "start the game again"):
        old_save = save.reset()
        outcome = "This is now a new game."
    else:
        outcome = "Nothing was changed."
    sentences = [*save.notices, outcome]
    if old_save:
        sentences.append(f"The old save is kept as {old_save}.")
    print(inert(" ".join(sentences)))
    return 0
