"""`kourai tutorial`: the real interface on a sample project, with Puck as the guide."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from kourai_tui.core.errors import ConfigError

if TYPE_CHECKING:
    from kourai_tui.app import KouraiApp
    from kourai_tui.screens.game.guide import Guide
    from kourai_tui.screens.game.lesson import Lesson


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--restart", action="store_true", help="begin again from the start")


def run(args: argparse.Namespace) -> int:
    """Play the tutorial, if there is a terminal to play it in."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ConfigError("The tutorial needs a terminal.")
    return play(args.restart)


def play(restart: bool = False, farewell: bool = True) -> int:
    """Run the tutorial and return the exit code. `farewell` prints Puck's last words after it."""
    from kourai_tui.app import run_app
    from kourai_tui.screens.game import lesson

    with lesson.open_lesson(restart) as opened:
        app, guide = build(opened)
        code = run_app(app, farewell=False)
    if farewell and not code:
        print(guide.farewell())
    return code


def build(lesson: Lesson) -> tuple[KouraiApp, Guide]:
    """Make the app for a lesson's sample project, with the guide attached."""
    from kourai_tui.app import KouraiApp
    from kourai_tui.frontends.launch import Launch
    from kourai_tui.screens.game.guide import Guide

    guide = Guide(lesson)
    launch = Launch(lesson.folder, lesson.flags)
    return KouraiApp(launch, models=lesson.models, extensions=[guide.attach]), guide
