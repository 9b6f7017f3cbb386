"""What each permission mode says about a call that no rule matches."""

from dataclasses import dataclass

from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.state.rules import Action
from kourai_tui.state.settings import Mode

REMOTE_COMMAND = "A remote caller wants to run a command."


@dataclass(frozen=True)
class Ruling:
    """Allow, ask or deny, with the reason that the user or the model is given."""

    action: Action
    reason: str


STAYS_IN_FORGE = Ruling("allow", "It stays in the forge.")


@dataclass(frozen=True)
class ModeDefaults:
    """The mode's ruling on each kind of call.

    Attributes:
        remote: The caller is on another machine, and so is trusted less.
        unasked: What a remote caller may do without a question under `default`: "writes",
            "commands" or both.
    """

    mode: Mode
    remote: bool
    unasked: tuple[str, ...]

    def for_file(self, *, writes: bool) -> Ruling:
        """Rule on reading or changing a file in the forge."""
        if writes and self._restricts_remote("writes"):
            return self._needs_consent("A remote caller wants to change a file.")
        return STAYS_IN_FORGE

    def for_outside(self, *, configured: bool) -> Ruling:
        """Rule on reaching beyond the forge. `configured` means that the user set it up."""
        if configured and not self.remote and self.mode != "strict":
            return Ruling("allow", "The user configured this service.")
        return self._needs_consent("It reaches outside the forge.")

    def for_command(self, sandbox: Sandbox, *, unsandboxed: bool) -> Ruling:
        """Rule on running a shell command on this machine."""
        if not sandbox.available:
            return self._needs_consent(f"There is no sandbox: {sandbox.reason}.")
        if unsandboxed:
            return self._needs_consent("It would run outside the sandbox, with all of your access.")
        if self._restricts_remote("commands"):
            return self._needs_consent(REMOTE_COMMAND)
        if self.mode == "strict":
            return self._needs_consent("It runs a command.")
        return Ruling("allow", "It runs in the sandbox.")

    def _needs_consent(self, reason: str) -> Ruling:
        """`default` asks the user, `bypass` answers yes for them, and `strict` answers no."""
        if self.mode == "bypass":
            return Ruling("allow", "Bypass mode allows it.")
        if self.mode == "strict":
            return Ruling("deny", f"{reason} Strict mode denies that unless a rule allows it.")
        return Ruling("ask", reason)

    def _restricts_remote(self, kind: str) -> bool:
        exempt = kind in self.unasked and self.mode == "default"
        return self.remote and not exempt
