"""Builds the environments of some trees without a question, since the command line allows it."""

import asyncio

from kourai_tui.events import Emit, Notice
from kourai_tui.proof.environments.build import InstallFailed, build
from kourai_tui.proof.environments.choice import Environments


async def install_for(environments: Environments, *trees: str, emit: Emit) -> None:
    """Build what each tree needs and the user lacks. An install that failed is not tried again."""
    for tree in trees:
        for need in await asyncio.to_thread(environments.missing, tree):
            if need.manifests.key in environments.problems:
                continue
            emit(Notice(f"Installing for the private copy: {need.names(most=4)}"))
            try:
                await build(environments, tree, need.manifests)
            except InstallFailed as failure:
                environments.problems[need.manifests.key] = str(failure)
                emit(Notice(str(failure), "warning"))
