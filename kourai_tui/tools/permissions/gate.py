"""Judges every call by the floor, then the rules, then the mode, and records the decision."""

import asyncio
import itertools
import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.errors import ConfigError
from kourai_tui.events import Ask, Permit
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import logs
from kourai_tui.state.keys import mask
from kourai_tui.state.rules import ACTIONS, Action, Rule, Scope, StoredRules, configured, literal
from kourai_tui.state.settings import Mode, Settings
from kourai_tui.tools.base import AccessClaim
from kourai_tui.tools.permissions import addresses, shellwords
from kourai_tui.tools.permissions.floor import Floor, Refused
from kourai_tui.tools.permissions.matching import Operation, first_match, ruling_of
from kourai_tui.tools.permissions.mode import REMOTE_COMMAND, STAYS_IN_FORGE, ModeDefaults

__all__ = ["COMMAND", "REMOTE_ANSWER_SECONDS", "REMOTE_COMMAND", "UNSANDBOXED", "Decision", "Gate"]

# A remote caller's question is a denial after this long without an answer.
REMOTE_ANSWER_SECONDS = 60.0
# Rules about commands carry these names, whichever tool runs the command.
COMMAND = "execute_command"
UNSANDBOXED = "unsandboxed"
# The usual test, lint and build commands, and those that only look.
_ROUTINE = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch) run )?(?:[\w./-]*/)?(?:python[\d.]* -m )?"
    r"(?:pytest|unittest|tox|nox|mypy|pyright|ruff|black|flake8|pylint|jest|vitest|tsc|eslint|ls"
    r"|(?:npm|pnpm|yarn|bun) (?:test|run [\w:-]+)|(?:cargo|go) (?:test|build|check|vet|clippy)"
    r"|make \w[\w-]*|git (?:status|diff|log|show|blame))(?= |$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    """The gate's answer to a whole call.

    Attributes:
        path: The claimed path, resolved.
        remember: The rules that an answer of "always" would store.
    """

    action: Action
    reason: str
    path: Path | None = None
    remember: tuple[str, ...] = ()


class Gate:
    """The permissions of one session. Every tool call goes through `admit`.

    `remote` means that the caller is on another machine, and `headless` that nobody can be asked.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        sandbox: Sandbox,
        *,
        ask: Ask,
        project_dir: Path,
        remote: bool = False,
        headless: bool = False,
    ) -> None:
        self.floor = Floor(workspace)
        self.mode: Mode = settings.mode
        self.audit_file = project_dir / "audit.log"
        self._workspace = workspace
        self._sandbox = sandbox
        self._ask = ask
        self._remote = remote
        self._headless = headless
        # What a remote caller is not asked about under `default`: "writes", "commands".
        self.unasked: tuple[str, ...] = ()
        self._allowed_hosts = settings.web.allow_hosts
        self.session_rules: list[Rule] = []
        self._stored = StoredRules(project_dir)
        self._configured = configured(settings.permissions)
        self._one_question_at_a_time = asyncio.Lock()

    def rules(self) -> list[Rule]:
        """Return every rule in the order of trial: the session's first, and deny, ask, allow."""
        rules = [*self.session_rules, *self._stored.load(), *self._configured]
        return sorted(rules, key=lambda rule: (rule.scope != "session", ACTIONS.index(rule.action)))

    def add(self, action: Action, text: str, scope: Scope = "session") -> Rule:
        """Add a rule for this session or this project, in place of one with the same text."""
        added = Rule(action, text.strip(), scope)

        def with_added(rules: list[Rule]) -> list[Rule]:
            others = [rule for rule in rules if rule.text != added.text]
            return [*others, added]

        self._change(scope, with_added)
        return added

    def remove(self, rule: Rule) -> None:
        """Remove a session or project rule. One from a config file raises `ConfigError`."""
        self._change(rule.scope, lambda rules: [other for other in rules if other != rule])

    def _change(self, scope: Scope, edit: Callable[[list[Rule]], list[Rule]]) -> None:
        if scope == "config":
            raise ConfigError("That rule is in a config file. Change it under [permissions] there.")
        if scope == "project":
            self._stored.change(edit)
        else:
            self.session_rules[:] = edit(self.session_rules)  # the list outlasts this gate

    def readable(self) -> Callable[[Path], bool]:
        """Return a test for the files that `read_file` could read without a question."""
        rules = self.rules()

        def may_read(path: Path) -> bool:
            if self.floor.is_secret(path):
                return False
            rule = first_match(rules, Operation("read_file", self._from_root(path), STAYS_IN_FORGE))
            return rule is None or rule.action == "allow"

        return may_read

    def judge(self, tool: str, claim: AccessClaim) -> Decision:
        """Decide on a call without asking anybody or running anything.

        Each operation of the call is judged by itself, and the strictest ruling stands.
        """
        try:
            path, operations = self._operations(tool, claim)
        except Refused as refusal:
            return Decision("deny", str(refusal))
        rules = self.rules()
        rulings = []
        always_rules = []
        for operation in operations:
            rule = first_match(rules, operation)
            ruling = ruling_of(rule) if rule else operation.default
            rulings.append(ruling)
            if ruling.action == "ask":
                # A stored allowance could not outrank an ask rule, so none is offered.
                always_rules.append("" if rule else operation.always_rule)
        strictest = min(rulings, key=lambda ruling: ACTIONS.index(ruling.action))
        # "Always" is offered only if it would settle everything that is asked about.
        remember = tuple(dict.fromkeys(always_rules)) if all(always_rules) else ()
        return Decision(strictest.action, strictest.reason, path, remember)

    async def admit(self, agent: str, tool: str, claim: AccessClaim) -> Path | None:
        """Judge a call, ask the user if that is due, and write the outcome to the audit log.

        Returns the claimed path, resolved. Raises `Refused` if the call may not go ahead.
        """
        decision = await asyncio.to_thread(self.judge, tool, claim)
        if decision.action == "ask":
            async with self._one_question_at_a_time:
                # An answer to the question before this one may have settled it.
                decision = await asyncio.to_thread(self.judge, tool, claim)
                if decision.action == "ask":
                    decision = await self._ask_user(agent, tool, claim, decision)
        await self._audit(agent, tool, claim, decision)
        if decision.action != "allow":
            raise Refused(f"Refused: {decision.reason}")
        return decision.path

    async def _audit(self, agent: str, tool: str, claim: AccessClaim, decision: Decision) -> None:
        record = {
            "agent": agent,
            "tool": tool,
            "subject": claim.subject,
            "decision": decision.action,
            "reason": decision.reason,
            "caller": "remote" if self._remote else "local",
        }
        if claim.unsandboxed:
            record["unsandboxed"] = "yes"
        try:
            await asyncio.to_thread(logs.append, self.audit_file, record)
        except OSError as error:
            log.warning("The audit log could not be written: %s", error)

    async def _ask_user(
        self, agent: str, tool: str, claim: AccessClaim, pending: Decision
    ) -> Decision:
        """Turn a decision of "ask" into "allow" or "deny"."""
        rule = ", ".join(pending.remember)
        if self._headless:
            hint = f" The user can allow it with the rule {rule}." if rule else ""
            return Decision("deny", f"{pending.reason} Nobody is here to approve it.{hint}")
        subject = f"{claim.subject}\n{claim.detail}".strip()
        question = Permit(agent, tool, mask(subject), pending.reason, mask(rule))
        try:
            async with asyncio.timeout(REMOTE_ANSWER_SECONDS if self._remote else None):
                answer = await self._ask(question)
        except TimeoutError:
            return Decision("deny", "The question went unanswered for 60 s.")
        if answer not in ("once", "always"):
            return Decision("deny", "The user said no. Do not try it another way.")
        if answer == "always":
            for text in pending.remember:
                await asyncio.to_thread(self._allow_from_now_on, text)
        return Decision("allow", f"The user allowed it ({answer}).", pending.path)

    def _allow_from_now_on(self, rule_text: str) -> None:
        # Neither a remote caller's rule nor one that holds a secret is written to disk.
        holds_secret = mask(rule_text) != rule_text
        self.add("allow", rule_text, "session" if self._remote or holds_secret else "project")

    @property
    def _defaults(self) -> ModeDefaults:
        return ModeDefaults(self.mode, self._remote, self.unasked)

    def _from_root(self, path: Path) -> str:
        return os.path.relpath(path, self._workspace.root)

    def _operations(self, tool: str, claim: AccessClaim) -> tuple[Path | None, list[Operation]]:
        """Return the claimed path and what the call would do. The floor may raise `Refused`."""
        if claim.command:
            return None, self._command_operations(tool, claim)
        if claim.remote_command:
            self.floor.check_remote(shellwords.parse(claim.remote_command))
        path = None
        operations = []
        if given := claim.writes or claim.reads:
            path = self.floor.locate(given, write=bool(claim.writes), follow=claim.follow_link)
            operations.append(self._file_operation(tool, claim, self._workspace.cwd / given, path))
        if claim.outside:
            operations.append(self._outside_operation(tool, claim, has_file=path is not None))
        if not operations:
            operations.append(Operation(tool, claim.subject, STAYS_IN_FORGE))
        return path, operations

    def _file_operation(
        self, tool: str, claim: AccessClaim, given: Path, resolved: Path
    ) -> Operation:
        subject = self._from_root(resolved)
        tools = (tool, claim.also_ruled_as or tool)
        return Operation(
            tool,
            subject,
            default=self._defaults.for_file(writes=bool(claim.writes)),
            always_glob=literal(subject),
            aliases=tuple(itertools.product(tools, (self._from_root(given), subject))),
        )

    def _outside_operation(self, tool: str, claim: AccessClaim, *, has_file: bool) -> Operation:
        configured = claim.configured
        if claim.host and addresses.listed(*claim.host, self._allowed_hosts):
            configured = True
        aliases: tuple[tuple[str, str], ...] = ()
        # Where the call has a file too, the other tool's rules are about that file.
        if claim.also_ruled_as and not has_file:
            aliases = ((claim.also_ruled_as, claim.subject),)
        return Operation(
            tool,
            claim.subject,
            default=self._defaults.for_outside(configured=configured),
            always_glob=claim.always_glob or literal(claim.subject),
            aliases=aliases,
        )

    def _command_operations(self, tool: str, claim: AccessClaim) -> list[Operation]:
        """Return an operation for each simple command, and one for the whole if it hides any."""
        if "\0" in claim.command:
            raise Refused("A command cannot hold a NUL character. Write it as an escape.")
        script = shellwords.parse(claim.command)
        self.floor.check(script)
        default = self._defaults.for_command(self._sandbox, unsandboxed=claim.unsandboxed)
        leaves_sandbox = claim.unsandboxed and self._sandbox.available
        name = UNSANDBOXED if leaves_sandbox else COMMAND
        all_names = {name, tool, COMMAND}
        operations = []
        for command in script.commands:
            spellings = [form.text for form in (command, *command.unwrapped())]
            aliases = tuple(itertools.product(all_names, spellings))
            always_glob = _always_glob(command.text)
            operations.append(Operation(name, command.text, default, always_glob, aliases))
        # No rule about one program vouches for hidden commands or for a write elsewhere.
        if script.opaque or not operations or not all(map(self.floor.stays_inside, script.writes)):
            aliases = tuple((alias, claim.command) for alias in all_names)
            operations.append(Operation(name, claim.command, default, aliases=aliases, opaque=True))
        return operations


def _always_glob(command: str) -> str:
    """Return what "always" allows: a routine command with any arguments, another one exactly."""
    if routine := _ROUTINE.match(command):
        return f"{literal(routine[0])} *"
    return literal(command)
