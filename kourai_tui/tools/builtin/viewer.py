"""The tool that opens a file on the user's screen."""

from pydantic import Field

from kourai_tui.events import FileOpened
from kourai_tui.tools.base import AccessClaim, Args, Reply, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem.existing import require_file


class OpenFile(Args):
    """The arguments of `open_file`."""

    path: str = Field(min_length=1)
    line: int = Field(1, ge=1)

    def claim(self) -> AccessClaim:
        return AccessClaim(self.path, reads=self.path)


@tool("System", OpenFile, agents=("hephaestus",), limits="Does nothing when headless.")
async def open_file(call: Call, args: OpenFile) -> Reply:
    """Show a file to the user in a viewer. You do not see its text."""
    require_file(call)
    if call.shared.headless:
        return Reply("There is no screen, so nothing was shown.", "no screen")
    call.shared.emit(FileOpened(str(call.path), call.shown_path, args.line))
    return Reply(f"{call.shown_path} is open for the user.", "opened")
