"""The tool with which an agent has the project's dependencies installed."""

from kourai_tui.tools.base import Args, Reply, tool
from kourai_tui.tools.call import Call


class InstallDependencies(Args):
    """`install_dependencies` takes no arguments: the manifests say what to install."""


@tool(
    "System",
    InstallDependencies,
    agents=("techne", "dokimasia"),
    limits="One approval names the packages; 30 minutes. See [Dependencies](dependencies.md).",
)
async def install_dependencies(call: Call, args: InstallDependencies) -> Reply:
    """Install what the manifests list, after you edit one. Updates lock files."""
    if not call.shared.install:
        return Reply("Nothing was installed: that is done only during an order.")
    return await call.shared.install(call.agent)
