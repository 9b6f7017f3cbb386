"""Gets the user's approval for an install, and lets the forge use the environment that it makes."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.core.cancellation import uninterrupted
from kourai_tui.events import Activity, Emit, Notice
from kourai_tui.forge.folder import is_folder, parents
from kourai_tui.forge.forge import Forge
from kourai_tui.proof.environments import use
from kourai_tui.proof.environments.choice import HOW_TO_ALLOW, Need
from kourai_tui.proof.trial import Trial
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.tools.base import AccessClaim, Reply
from kourai_tui.tools.permissions.floor import Refused
from kourai_tui.tools.permissions.gate import Gate

TOOL = "install_dependencies"


class Installer:
    """Installs for one forge, and changes `workspace.env` to follow the forge's manifests."""

    def __init__(
        self, forge: Forge, trial: Trial, workspace: Workspace, gate: Gate, emit: Emit
    ) -> None:
        self._forge = forge
        self._trial = trial
        self._workspace = workspace
        self._gate = gate
        self._emit = emit
        self._environments = trial.copy.environments
        self._declined: set[str] = set()
        self._uses_built = False
        self._one_at_a_time = asyncio.Lock()

    def start_afresh(self) -> None:
        """Forget what was declined or failed, so that a new order asks again."""
        self._declined.clear()
        self._environments.problems.clear()
        self._environments.failed.clear()

    async def provide(self, tree: str, trials: Sequence[Trial]) -> bool:
        """Build what the tests of these trials need on the forge's `tree`. Returns whether it did.

        What was declined or has failed during this order is not tried again.
        """
        needs = await asyncio.to_thread(self._needs, tree, trials)
        problems = self._environments.problems
        untried = [need for need in needs if need.manifests.key not in problems]
        return await self._install("dokimasia", tree, untried)

    async def on_request(self, agent: str) -> Reply:
        """Install what the forge's manifests ask for, and tell the agent how that went."""
        if self._forge.project.in_place:
            text = "This work is in the user's own folder. Run their package manager, unsandboxed."
            return Reply(text, "not in place", ok=False)
        tree = await asyncio.to_thread(self._forge.snapshot)
        needs = await asyncio.to_thread(self._environments.missing, tree)
        allowed = [need for need in needs if need.manifests.key not in self._declined]
        await self._install(agent, tree, allowed)
        locks = await self.follow(tree, update_locks=True)
        if left := await asyncio.to_thread(self._environments.missing, tree):
            problems = dict.fromkeys(map(self._environments.problem_of, left))
            return Reply("\n".join(problems), "not installed", ok=False)
        if not self._uses_built:
            text = "Nothing to install: the manifests ask for nothing new. Edit one first."
            return Reply(text, "nothing new")
        text = "The dependencies are installed, and your commands use them."
        if locks:
            text += f" Updated {', '.join(locks)}."
        return Reply(text, "installed")

    async def follow(self, tree: str, *, update_locks: bool = False) -> list[str]:
        """Give the agents' commands the environments of `tree`, which the forge holds.

        Returns the lock files that were brought up to date in the forge.
        """
        return await uninterrupted(asyncio.to_thread(self._follow, tree, update_locks))

    def _needs(self, tree: str, trials: Sequence[Trial]) -> list[Need]:
        """Every changed environment, and those that the trials lack altogether."""
        lacking = {need.manifests.key for trial in trials for need in trial.missing(tree)}
        missing = self._environments.missing(tree)
        return [need for need in missing if need.is_changed or need.manifests.key in lacking]

    async def _install(self, agent: str, tree: str, needs: Sequence[Need]) -> bool:
        if not needs:
            return False
        from kourai_tui.proof.environments.build import try_to_build

        has_built = False
        async with self._one_at_a_time:
            if not await self._is_approved(agent, needs):
                return False
            for need in needs:
                self._emit(Activity(f"Installing {_describe(need)}"))
                if await try_to_build(self._environments, tree, need.manifests, self._emit):
                    has_built = True
                    self._emit(Notice(f"Installed {_describe(need)}, for the private copy only."))
        if has_built:
            self._trial.forget_all()
        return has_built

    async def _is_approved(self, agent: str, needs: Sequence[Need]) -> bool:
        """Put all the needs to the gate as one question."""
        subject = "; ".join(map(_describe, needs))
        claim = AccessClaim(
            subject,
            outside=True,
            detail="The install uses the network. Your own environment is not changed.",
            always_glob="*",
        )
        try:
            await self._gate.admit(agent, TOOL, claim)
        except Refused:
            for need in needs:
                self._declined.add(need.manifests.key)
                problem = f"The install was not allowed. {HOW_TO_ALLOW}"
                self._environments.problems[need.manifests.key] = problem
            self._emit(Notice(f"Not installed: {subject}. {HOW_TO_ALLOW}", "warning"))
            return False
        return True

    def _follow(self, tree: str, update_locks: bool) -> list[str]:
        forge = self._forge
        project = forge.project
        if project.in_place:
            return []
        built = self._environments.built_for(tree)
        forge.link_siblings(tree)
        if not built and not self._uses_built:
            return []
        self._uses_built = bool(built)
        forge.link_ignored(use.sources(project.root, project.linked, built))
        followed = self._trial.workspace_in(forge.folder.path, project.start, forge.scratch, tree)
        env = self._workspace.env
        assert isinstance(env, dict)  # the tools and the sandbox all hold this one
        env.update(followed.env)
        for name in env.keys() - followed.env.keys():
            del env[name]
        if not update_locks:
            return []
        changed = self._environments.changed_keys(tree)
        updated = []
        for each in built:
            for path in each.locks:
                if each.manifests.key in changed and _lies_inside(forge.folder.path, path):
                    (forge.folder.path / path).unlink(missing_ok=True)
                    (forge.folder.path / path).write_bytes((each.source / path).read_bytes())
                    updated.append(path)
        return updated


def _lies_inside(root: Path, path: str) -> bool:
    """Whether a file can be written at `path` without following a link."""
    return all(is_folder(root / each) for each in parents(path)) and not is_folder(root / path)


def _describe(need: Need) -> str:
    """`httpx, anyio with uv in api/`."""
    manifests = need.manifests
    text = f"{need.names()} with {manifests.package_manager.name}"
    return f"{text} in {manifests.prefix}" if manifests.prefix else text
