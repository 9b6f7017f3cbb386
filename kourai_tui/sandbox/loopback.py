"""Gives commands a private loopback on which chosen ports of the machine's own answer."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

NETNS = (sys.executable, "-I", "-S", str(Path(__file__).with_name("netns.py")))


def own_loopback_command(creator: Sequence[str], ports: Sequence[int]) -> list[str]:
    """Return the words that go before a command to give it a loopback with these ports open.

    `creator` is a command line that runs what follows it in a new network namespace.
    """
    plan = {"creator": list(creator), "ports": sorted(set(ports))}
    return [*NETNS, "open", json.dumps(plan)]
