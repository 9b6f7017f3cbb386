"""`kourai serve [AGENT...]`: its arguments, and its checks before any server starts."""

import argparse

from kourai_tui.commands import flags
from kourai_tui.core import cast, extras
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import token

FIRST_PORT = 10000


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="default: all ten")
    add("--port", type=int, default=FIRST_PORT, help="Hephaestus's port; the others follow it")
    add("--max-tasks", type=int, default=64, metavar="N", help="tasks at once; more are rejected")
    add("--max-mb", type=int, default=128, metavar="N", help="the largest request, in MiB")
    add("--show-token", action="store_true", help="print the token that callers need, and exit")
    flags.add_shared(parser, without=("--pipeline", "--in-place"))


def run(args: argparse.Namespace) -> int:
    if args.show_token:
        print(token.ensure())
        return 0
    names = [name for word in args.agents for name in word.split(",") if name]
    if unknown := [name for name in names if not cast.resolve(name)]:
        raise ConfigError(f"{unknown[0]!r} is no agent. Use {', '.join(cast.CAST)}.")
    chosen = {cast.resolve(name) for name in names or cast.CAST}
    ports = {name: args.port + place for place, name in enumerate(cast.CAST) if name in chosen}
    if args.port < 1 or max(ports.values()) > 65535:
        raise ConfigError("--port must leave every agent a port from 1 to 65535.")
    if min(args.max_tasks, args.max_mb) < 1:
        raise ConfigError("--max-tasks and --max-mb must be 1 or more.")
    extras.require("a2a")
    from kourai_tui.servers.a2a import server

    return server.run(flags.launch(args), ports, args.max_tasks, args.max_mb << 20)
