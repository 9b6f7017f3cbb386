"""The tool that saves a URL as a file in the forge."""

import asyncio
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from kourai_tui.core.plaintext import count
from kourai_tui.tools.agent_groups import SUBAGENT
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call

if TYPE_CHECKING:
    import httpx2

DOWNLOAD_BYTES = 100 * 1024 * 1024
_DOWNLOAD_SECONDS = 600
_CHUNK_BYTES = 256 * 1024


class DownloadFile(Args):
    """The arguments of `download_file`."""

    url: str
    path: str = Field(min_length=1)

    def claim(self) -> AccessClaim:
        from kourai_tui.tools.network import fetch

        return fetch.claim_for(self.url, writes=self.path)


@tool(
    "System",
    DownloadFile,
    agents=("techne", SUBAGENT),
    limits="100 MiB, 5 redirects, 10 minutes. Atomic; never overwrites.",
)
async def download_file(call: Call, args: DownloadFile) -> Reply:
    """Save a URL as a new file."""
    from kourai_tui.tools.network import fetch

    if call.path.exists():
        raise ToolError(f"{call.shown_path} exists. Delete it first, or choose another path.")
    root = call.shared.workspace.root
    async with (
        fetch.opened(call, "download_file", args.url) as (response, _),
        asyncio.timeout(_DOWNLOAD_SECONDS),
    ):
        # In the forge, so that the finished file can be moved into place in one step.
        with tempfile.TemporaryDirectory(dir=root, prefix=".kourai-") as folder:
            partial = Path(folder, "part")
            size = count(await _save(response, partial), "byte")
            call.path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(partial, call.path)
    return Reply(f"Saved {size} as {call.shown_path}.", size)


async def _save(response: "httpx2.Response", path: Path) -> int:
    """Write the response's body to `path`, and return its size."""
    with path.open("wb") as file:
        async for chunk in response.aiter_bytes(_CHUNK_BYTES):
            if file.tell() + len(chunk) > DOWNLOAD_BYTES:
                raise ToolError("The file is over the limit of 100 MiB. Nothing was saved.")
            await asyncio.to_thread(file.write, chunk)
        return file.tell()
