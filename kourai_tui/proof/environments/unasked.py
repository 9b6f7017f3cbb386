"""Builds the environments of some trees without a question, since the command line allows it."""

import asyncio

from kourai_tui.events import Emit, Notice
from kourai_tui.forge.dependencies import manifests
from kourai_tui.forge.store import Store
from kourai_tui.proof.environments.build import try_to_build
from kourai_tui.proof.environments.choice import Environments


async def install_for(environments: Environments, base: str, tip: str, emit: Emit) -> None:
    """Build what each side needs and the user may lack. An install that failed is not repeated."""
    store = environments.project.store
    environments.maybe_uninstalled |= await asyncio.to_thread(_changed_keys, store, base, tip)
    for tree in (base, tip):
        for need in await asyncio.to_thread(environments.missing, tree):
            if need.manifests.key in environments.problems:
                continue
            place = f" in {need.manifests.prefix}" if need.manifests.prefix else ""
            emit(Notice(f"Installing for the private copy{place}: {need.names(most=4)}"))
            await try_to_build(environments, tree, need.manifests, emit)


def _changed_keys(store: Store, base: str, tip: str) -> set[str]:
    """The keys of the manifests whose dependencies the change alters."""
    old = manifests.in_tree(store, base)
    new = manifests.in_tree(store, tip)
    return {each.key for each in new if each.differ_from(each.counterpart(old))}
