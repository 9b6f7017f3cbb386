"""`kourai serve [AGENT...]`: checks its arguments and starts the server in `servers/a2a`."""

import argparse

from kourai_tui.commands import flags
from kourai_tui.core import cast, extras
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import token

FIRST_PORT = 10000
_LAST_PORT = 65535
_MEBIBYTE = 1 << 20


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="default: all ten")
    add("--port", type=int, default=FIRST_PORT, help="Hephaestus's port; the others follow it")
    add("--max-tasks", type=int, default=64, metavar="N", help="tasks at once; more are rejected")
    add("--max-mb", type=int, default=128, metavar="N", help="the largest request, in MiB")
    add("--show-token", action="store_true", help="print the token that callers need, and exit")
    flags.add_shared(parser, without=("--pipeline", "--in-place"))


def run(args: argparse.Namespace) -> int:
    """Serve the chosen agents until a signal stops the server."""
    if args.show_token:
        print(token.ensure())
        return 0
    ports = _ports(_chosen_agents(args.agents), args.port)
    if args.max_tasks < 1 or args.max_mb < 1:
        raise ConfigError("--max-tasks and --max-mb must be 1 or more.")
    extras.require("a2a")
    from kourai_tui.servers.a2a import server

    max_bytes = args.max_mb * _MEBIBYTE
    return server.run(flags.launch(args), ports, max_tasks=args.max_tasks, max_bytes=max_bytes)


def _chosen_agents(words: list[str]) -> set[str]:
    """The agents that the words name, apart or with commas. No name means all of them."""
    chosen = set()
    for name in ",".join(words).split(","):
        if not name:
            continue
        agent = cast.resolve(name)
        if not agent:
            raise ConfigError(f"{name!r} is no agent. Use {', '.join(cast.CAST)}.")
        chosen.add(agent)
    return chosen or set(cast.CAST)


def _ports(agents: set[str], first_port: int) -> dict[str, int]:
    """Each agent's port. It follows from her place in the cast, whoever else is served."""
    ports = {name: port for port, name in enumerate(cast.CAST, first_port) if name in agents}
    if first_port < 1 or max(ports.values()) > _LAST_PORT:
        raise ConfigError(f"--port must leave every agent a port from 1 to {_LAST_PORT}.")
    return ports
