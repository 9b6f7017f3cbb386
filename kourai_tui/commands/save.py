"""`kourai save`: exports, imports or resets the game's save."""

import argparse
import os
from pathlib import Path

from kourai_tui.commands.consent import agrees
from kourai_tui.core.errors import ConfigError
from kourai_tui.core.plaintext import inert

_SURE = "Start the game again? A copy of the old save is kept."


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("export", "import", "reset"))
    parser.add_argument("file", nargs="?", metavar="FILE", help="for export and import")
    parser.add_argument("--yes", action="store_true", help="reset without asking")


def run(args: argparse.Namespace) -> int:
    from kourai_tui.game.progress import from_data
    from kourai_tui.state.saves import SaveFile

    if bool(args.file) == (args.action == "reset"):
        raise ConfigError("Say `kourai save export FILE`, `import FILE` or `reset`.")
    save, kept = SaveFile(check=from_data), None
    if args.action == "export":
        save.export(Path(os.path.expanduser(args.file)))
        said = f"Exported to {args.file}."
    elif args.action == "import":
        kept, said = save.import_from(Path(os.path.expanduser(args.file))), f"Imported {args.file}."
    elif args.yes or agrees(_SURE, "start the game again"):
        kept, said = save.reset(), "This is now a new game."
    else:
        said = "Nothing was changed."
    after = [f"The old save is kept as {kept}."] if kept else []
    print(inert(" ".join([*save.notices, said, *after])))
    return 0
