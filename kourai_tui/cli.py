"""Parses the command line, then imports only the front end asked for."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys

from kourai_tui import __version__
from kourai_tui.commands import flags
from kourai_tui.core.errors import ConfigError, KouraiError, explain

# name: (what it does, module). The module has `run(args) -> int`, and may have `arguments(parser)`.
COMMANDS = {
    "tutorial": ("Puck's five-minute tour on a sample project; needs no key", "tutorial"),
    "companion": ("a small pane that watches your saves; needs no key", "companion"),
    "save": ("export, import or reset the game's save", "save"),
    "accept": ("write the waiting result into your files", "settle"),
    "discard": ("drop the waiting result", "settle"),
    "diff": ("show the waiting result", "settle"),
    "undo": ("reverse the last accept", "settle"),
    "prove": ("prove your own changes since a revision; needs no model", "prove"),
    "slop": ("find marketing and vague wording in files; needs no model", "slop"),
    "claims": ("check the files, imports and citations that a text names", "claims"),
    "serve": ("serve the agents to other machines over A2A", "serve"),
    "mcp": ("serve the forge, the proof and the validators over MCP", "mcp"),
    "acp": ("be an editor's agent, over the Agent Client Protocol", "acp"),
    "doctor": ("check keys, model, git, tests, sandbox and terminal", "doctor"),
    "trust": ("let this project's .kourai.toml set what needs trust", "trust"),
    "tools": ("list the agents' tools", "tools"),
    "completion": ("print a completion script for bash, zsh or fish", "completion"),
}


def main(argv: list[str] | None = None) -> int:
    # Imports make many objects and little garbage. Searching them for cycles, while they load and
    # again at the exit, would take a third of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdin, sys.stdout):
        # A character that the locale lacks must not end the program.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except KouraiError as error:
        from kourai_tui.core.plaintext import inert

        print(f"kourai: {inert(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `kourai diff | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"kourai: {explain(error)}", file=sys.stderr)
        return 2


def main_parser() -> argparse.ArgumentParser:
    rows = "\n".join(f"  {name:<12}{does}" for name, (does, _) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="kourai",
        usage="kourai [ORDER] [options]\n       kourai -p ORDER [--apply] [--json]\n"
        "       kourai COMMAND [--help]",
        description="A coding companion that works in a private copy and proves what it did.",
        epilog=f"commands:\n{rows}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("order", nargs="*", metavar="ORDER", help="an order to give at once")
    add("-p", "--print", dest="headless", action="store_true", help="run ORDER with no interface")
    add("--apply", action="store_true", help="with -p: accept the result unless it failed")
    add("--json", action="store_true", help="with -p: print one JSON event a line")
    add("--focus", action="store_true", help="turn the game off")
    add("--plain", action="store_true", help="append-only lines, for screen readers")
    add("-c", "--continue", dest="latest", action="store_true", help="reopen the last session")
    add("--resume", nargs="?", const="", metavar="ID", help="choose a session to reopen")
    add("--version", action="version", version=f"kourai {__version__}")
    flags.add_shared(parser)
    return parser


def command_parser(name: str) -> argparse.ArgumentParser:
    does, path = COMMANDS[name]
    module = importlib.import_module(f"kourai_tui.commands.{path}")
    parser = argparse.ArgumentParser(prog=f"kourai {name}", description=does, allow_abbrev=False)
    parser.set_defaults(command=name, run=module.run, parsers=_parsers)
    if hasattr(module, "arguments"):
        module.arguments(parser)
    return parser


def _parsers() -> dict[str, argparse.ArgumentParser]:
    return {"": main_parser(), **{name: command_parser(name) for name in COMMANDS}}


def _dispatch(argv: list[str]) -> int:
    if os.name != "posix":
        raise ConfigError("Kourai needs a POSIX system. On Windows, run it inside WSL.")
    if not argv or argv[0] not in COMMANDS:
        args = main_parser().parse_intermixed_args(argv)
        if args.headless or not args.order or args.order[0] not in COMMANDS:
            return _start(args)
        argv = argv[:]
        argv.insert(0, argv.pop(argv.index(args.order[0])))
    args = command_parser(argv[0]).parse_args(argv[1:])
    return int(args.run(args))


def _start(args: argparse.Namespace) -> int:
    if (args.apply or args.json) and not args.headless:
        raise ConfigError("--apply and --json go with -p ORDER.")
    launch = flags.launch(args)
    if args.headless:
        from kourai_tui.frontends import headless

        return headless.run(launch, apply=args.apply, as_json=args.json)
    from kourai_tui.state import config

    if args.plain or config.load(launch.start, launch.flags).settings.ui.plain:
        from kourai_tui.frontends import plain

        return plain.run(launch)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ConfigError("The interface needs a terminal. Use -p ORDER in a script, or --plain.")
    gc.disable()  # the app turns it on again once all is loaded
    from kourai_tui import app
    from kourai_tui.commands import tutorial

    return app.run(launch, play_tutorial=lambda: tutorial.play(farewell=False))
