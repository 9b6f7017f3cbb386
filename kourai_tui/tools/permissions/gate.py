"""Judges every call by the floor, then the rules, then the mode, and records the decision."""

import asyncio
import logging
import os
import re
from collections.abc import Callable, Sequence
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

REMOTE_ANSWER_SECONDS = 60.0
REMOTE_COMMAND = "A remote caller wants to run a command."
# Rules about commands carry these names, whichever tool runs the command.
COMMAND, UNSANDBOXED = "execute_command", "unsandboxed"
# "Always" covers any arguments of these. For other commands it covers the exact words.
_ROUTINE = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch) run )?(?:[\w./-]*/)?(?:python[\d.]* -m )?"
    r"(?:pytest|unittest|tox|nox|mypy|pyright|ruff|black|flake8|pylint|jest|vitest|tsc|eslint|ls"
    r"|(?:npm|pnpm|yarn|bun) (?:test|run [\w:-]+)|(?:cargo|go) (?:test|build|check|vet|clippy)"
    r"|make \w[\w-]*|git (?:status|diff|log|show|blame))(?= |$)"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    """`remember` holds the rules that an answer of "always" would store."""

    action: Action
    reason: str
    path: Path | None = None
    remember: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Piece:
    """One thing to judge. Allow rules see only `subject`; deny and ask rules see `aliases` too."""

    tool: str
    subject: str
    default: Action
    why: str
    always: str = ""
    aliases: tuple[tuple[str, str], ...] = ()
    opaque: bool = False


class Gate:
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
        self._workspace, self._sandbox, self._ask = workspace, sandbox, ask
        self._remote, self._headless = remote, headless
        # What a remote caller is not asked about under `default`: "writes", "commands".
        self.unasked: tuple[str, ...] = ()
        self._hosts = settings.web.allow_hosts
        self.session_rules: list[Rule] = []
        self._stored = StoredRules(project_dir)
        self._configured = configured(settings.permissions)
        self._asking = asyncio.Lock()

    def rules(self) -> list[Rule]:
        """Every rule, in the order in which they are tried."""
        every = [*self.session_rules, *self._stored.load(), *self._configured]
        return sorted(every, key=lambda r: (r.scope != "session", ACTIONS.index(r.action)))

    def add(self, action: Action, text: str, scope: Scope = "session") -> Rule:
        """Add a rule for this session or this project, in place of one with the same text."""
        rule = Rule(action, text.strip(), scope)
        self._change(scope, lambda rules: [*(r for r in rules if r.text != rule.text), rule])
        return rule

    def remove(self, rule: Rule) -> None:
        self._change(rule.scope, lambda rules: [r for r in rules if r != rule])

    def _change(self, scope: Scope, edit: Callable[[list[Rule]], list[Rule]]) -> None:
        if scope == "config":
            raise ConfigError("That rule is in a config file. Change it under [permissions] there.")
        if scope == "project":
            self._stored.change(edit)
        else:
            self.session_rules[:] = edit(self.session_rules)  # the list outlasts this gate

    def readable(self) -> Callable[[Path], bool]:
        """A test for the files that a search may look into."""
        rules = self.rules()

        def test(path: Path) -> bool:
            subject = os.path.relpath(path, self._workspace.root)
            rule = _first(rules, _Piece("read_file", subject, "allow", ""))
            return not self.floor.is_secret(path) and (rule is None or rule.action == "allow")

        return test

    def judge(self, tool: str, claim: AccessClaim) -> Decision:
        """The verdict on a call. It asks nobody and runs nothing."""
        try:
            path, pieces = self._pieces(tool, claim)
        except Refused as refusal:
            return Decision("deny", str(refusal))
        rules = self.rules()
        verdicts: list[tuple[Action, str]] = []
        remember: list[str] = []
        for piece in pieces:
            if rule := _first(rules, piece):
                verb = {"allow": "allows", "ask": "asks about", "deny": "denies"}[rule.action]
                verdicts.append((rule.action, f"The {rule.scope} rule {rule.text} {verb} this."))
            else:
                verdicts.append((piece.default, piece.why))
            if verdicts[-1][0] == "ask":
                # A stored allowance could not outrank an ask rule, so none is offered.
                offer = piece.always and not rule and not piece.opaque
                remember.append(f"{piece.tool}({piece.always})" if offer else "")
        action, reason = min(verdicts, key=lambda verdict: ACTIONS.index(verdict[0]))
        return Decision(action, reason, path, tuple(dict.fromkeys(remember)) * all(remember))

    async def admit(self, agent: str, tool: str, claim: AccessClaim) -> Path | None:
        """Return the claimed path if the call may go ahead, after asking where that is due."""
        decision = await asyncio.to_thread(self.judge, tool, claim)
        if decision.action == "ask":
            async with self._asking:
                # An answer to the question before this one may have settled it.
                decision = await asyncio.to_thread(self.judge, tool, claim)
                if decision.action == "ask":
                    decision = await self._put_to_user(agent, tool, claim, decision)
        record = {"agent": agent, "tool": tool, "subject": claim.subject}
        record |= {"decision": decision.action, "reason": decision.reason}
        record |= {"caller": "remote" if self._remote else "local"}
        record |= {"unsandboxed": "yes"} if claim.unsandboxed else {}
        try:
            await asyncio.to_thread(logs.append, self.audit_file, record)
        except OSError as error:
            log.warning("The audit log could not be written: %s", error)
        if decision.action != "allow":
            raise Refused(f"Refused: {decision.reason}")
        return decision.path

    async def _put_to_user(
        self, agent: str, tool: str, claim: AccessClaim, asked: Decision
    ) -> Decision:
        rule = ", ".join(asked.remember)
        if self._headless:
            hint = f" The user can allow it with the rule {rule}." if rule else ""
            return Decision("deny", f"{asked.reason} Nobody is here to approve it.{hint}")
        subject = f"{claim.subject}\n{claim.detail}".strip()
        question = Permit(agent, tool, mask(subject), asked.reason, mask(rule))
        try:
            async with asyncio.timeout(REMOTE_ANSWER_SECONDS if self._remote else None):
                answer = await self._ask(question)
        except TimeoutError:
            return Decision("deny", "The question went unanswered for 60 s.")
        if answer not in ("once", "always"):
            return Decision("deny", "The user said no. Do not try it another way.")
        for text in asked.remember if answer == "always" else ():
            # A rule that holds a secret is not written to disk.
            lasting = not self._remote and mask(text) == text
            await asyncio.to_thread(self.add, "allow", text, "project" if lasting else "session")
        return Decision("allow", f"The user allowed it ({answer}).", asked.path)

    def _by_mode(self, why: str) -> tuple[Action, str]:
        if self.mode == "bypass":
            return "allow", "Bypass mode allows it."
        if self.mode == "strict":
            return "deny", f"{why} Strict mode denies that unless a rule allows it."
        return "ask", why

    def _guards(self, what: str) -> bool:
        return self._remote and not (what in self.unasked and self.mode == "default")

    def _pieces(self, tool: str, claim: AccessClaim) -> tuple[Path | None, list[_Piece]]:
        if claim.command:
            return None, self._command_pieces(tool, claim)
        if claim.remote_command:
            self.floor.check_elsewhere(shellwords.parse(claim.remote_command))
        path, pieces = None, []
        free: tuple[Action, str] = ("allow", "It stays in the forge.")
        if raw := claim.writes or claim.reads:
            path = self.floor.locate(raw, write=bool(claim.writes), follow=claim.follow_link)
            real, given = (
                os.path.relpath(place, self._workspace.root)
                for place in (path, self._workspace.cwd / raw)
            )
            guarded = claim.writes and self._guards("writes")
            verdict = self._by_mode("A remote caller wants to change a file.") if guarded else free
            aliases = tuple(
                (n, p) for n in (tool, claim.also_ruled_as or tool) for p in (given, real)
            )
            pieces.append(_Piece(tool, real, *verdict, literal(real), aliases))
        if claim.outside:
            listed = claim.host and addresses.listed(*claim.host, self._hosts)
            trusted = (claim.configured or listed) and not self._remote and self.mode != "strict"
            verdict = self._by_mode("It reaches outside the forge.")
            verdict = ("allow", "The user configured this service.") if trusted else verdict
            always = claim.always_glob or literal(claim.subject)
            aliases = (
                ((claim.also_ruled_as, claim.subject),) if claim.also_ruled_as and not path else ()
            )
            pieces.append(_Piece(tool, claim.subject, *verdict, always, aliases))
        return path, pieces or [_Piece(tool, claim.subject, *free)]

    def _command_pieces(self, tool: str, claim: AccessClaim) -> list[_Piece]:
        if "\0" in claim.command:
            raise Refused("A command cannot hold a NUL character. Write it as an escape.")
        script = shellwords.parse(claim.command)
        self.floor.check(script)
        name = COMMAND
        if not self._sandbox.available:
            verdict = self._by_mode(f"There is no sandbox: {self._sandbox.reason}.")
        elif claim.unsandboxed:
            name = UNSANDBOXED
            verdict = self._by_mode("It would run outside the sandbox, with all of your access.")
        elif self._guards("commands"):
            verdict = self._by_mode(REMOTE_COMMAND)
        elif self.mode == "strict":
            verdict = self._by_mode("It runs a command.")
        else:
            verdict = ("allow", "It runs in the sandbox.")
        names = {name, tool, COMMAND}
        pieces = []
        for part in script.parts:
            routine = _ROUTINE.match(part.text)
            always = f"{literal(routine[0])} *" if routine else literal(part.text)
            aliases = tuple((n, form.text) for n in names for form in (part, *part.forms()))
            pieces.append(_Piece(name, part.text, *verdict, always, aliases))
        # No rule about one program vouches for hidden commands or for a write elsewhere.
        if script.opaque or not pieces or not all(map(self.floor.stays_inside, script.writes)):
            aliases = tuple((n, claim.command) for n in names)
            pieces.append(_Piece(name, claim.command, *verdict, aliases=aliases, opaque=True))
        return pieces


def _first(rules: Sequence[Rule], piece: _Piece) -> Rule | None:
    own = (piece.tool, piece.subject)
    for rule in rules:
        if rule.action != "allow":
            if any(rule.matches(*named) for named in (own, *piece.aliases)):
                return rule
        elif rule.matches(*own) and (rule.pattern == "*" or not piece.opaque):
            return rule
    return None
