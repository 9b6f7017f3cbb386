"""What a session loads before it has any use for it."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

IDLE = """
import asyncio, pathlib, sys
from kourai_tui.orders.session import Session

async def main():
    session = Session(pathlib.Path.cwd(), emit=print, ask=None)
    await session.open()
    await session.warm()
    assert (await session.runtime()).toolbox.specs("techne")
    print(*sys.modules)

asyncio.run(main())
"""
RARELY_NEEDED = {
    *("regex", "pathspec", "tree_sitter", "tree_sitter_bash", "sqlite3", "yaml", "tomlkit"),
    *("bs4", "lxml", "markdownify", "mcp", "a2a", "keyring", "opentelemetry"),
    *("kourai_tui.tools.builtin.ssh", "kourai_tui.tools.builtin.remote_agents"),
    *("kourai_tui.tools.network.peers", "kourai_tui.tools.network.fetch"),
    *("kourai_tui.orders.remote", "kourai_tui.orders.wire", "kourai_tui.agents.claims.services"),
}


def test_an_idle_warmed_session_has_loaded_nothing_that_only_a_rare_path_needs(tmp_path):
    done = subprocess.run(
        [sys.executable, "-P", "-c", IDLE], cwd=tmp_path, capture_output=True, text=True
    )
    loaded = set(done.stdout.split())
    assert "kourai_tui.tools.toolbox" in loaded, done.stderr
    assert loaded & RARELY_NEEDED == set()
