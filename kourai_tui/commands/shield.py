"""`kourai shield`: how well each module is tested. Giving it is consent to run the tests."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kourai_tui.commands import flags, surveying
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.state import paths
from kourai_tui.survey.panels import ShieldPanel
from kourai_tui.survey.picture.svg import shield_svg
from kourai_tui.survey.shield import Shield


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--json", action="store_true", help="print the panels and the labours")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="write the picture, for a README")


def run(args: argparse.Namespace) -> int:
    """Open the Shield on a terminal. Otherwise measure to the end, and print or write it."""
    if not args.json and not args.svg and surveying.has_screen():
        return surveying.play("shield")
    if args.svg and not args.svg.absolute().parent.is_dir():  # before the long measurement
        raise ConfigError(f"Cannot write {args.svg}: there is no folder {args.svg.parent}.")
    shield = surveying.measured()
    if args.svg:
        _write_svg(args.svg, shield)
    if args.json:
        print(json.dumps(_as_json(shield)))
    elif args.svg:
        print(inert(f"Wrote {args.svg}. {shield.next_step if shield.problem else ''}".strip()))
    else:
        print(inert(_in_words(shield)))
    return 0


def _write_svg(file: Path, shield: Shield) -> None:
    project = paths.project_root(flags.here()).name
    try:
        file.write_text(shield_svg(project, shield.panels), "utf-8")
    except OSError as error:
        raise KouraiError(f"Could not write {file}: {error.strerror}.") from error


def _as_json(shield: Shield) -> dict[str, Any]:
    return {
        "panels": [_panel_as_json(panel) for panel in shield.panels],
        "labours": [asdict(labour) for labour in shield.labours],
        "problem": shield.problem,
    }


def _panel_as_json(panel: ShieldPanel) -> dict[str, Any]:
    return {**vars(panel), "monsters": len(panel.monsters)}


def _in_words(shield: Shield) -> str:
    rows = [f"{panel.metal:<11}{panel.path}" for panel in shield.panels]
    if shield.labours:
        rows.append("")
    rows += [f"{labour.maiden.title()}: {labour.title}" for labour in shield.labours]
    for note in (shield.warning, shield.next_step):
        rows += ["", note] if note else []
    return "\n".join(rows).strip()
