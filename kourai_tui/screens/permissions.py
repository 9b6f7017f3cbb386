"""Shows and edits the permission rules."""

import asyncio
import functools

from kourai_tui.frontends.slash.frontend import Choice
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import InputDialog, Picker
from kourai_tui.screens.lists import Actions, ListScreen
from kourai_tui.state.rules import Action, Rule, Scope
from kourai_tui.tools.permissions.gate import Gate
from kourai_tui.widgets.rows import Row, line, wrap

_COLOURS = {"allow": "good", "ask": "warn", "deny": "bad"}
_SCOPES: tuple[Choice[Scope], ...] = (
    Choice("This project", "kept until you remove it", "project"),
    Choice("This session", "until you quit, /clear or change the model", "session"),
)


class PermissionsScreen(ListScreen[Rule]):
    def __init__(self, controller: Controller, gate: Gate, sandbox: str) -> None:
        empty = "No rules yet. File tools in the forge and sandboxed commands need none."
        super().__init__("Permissions", f"mode {gate.mode} · sandbox {sandbox}", empty)
        self.controller, self.gate = controller, gate

    def load(self) -> list[Rule]:
        return self.gate.rules()

    def draw(self, item: Rule, chosen: bool, width: int) -> list[Row]:
        label = line((f"{item.action:<7}", _COLOURS[item.action]), (f"{item.scope:<9}", "muted"))
        return wrap((item.text, "bold" * chosen), width, label)

    def actions(self) -> Actions:
        return {
            "a": ("allow…", functools.partial(self._add, "allow")),
            "s": ("ask…", functools.partial(self._add, "ask")),
            "d": ("deny…", functools.partial(self._add, "deny")),
            "x": ("remove", lambda: asyncio.to_thread(self.gate.remove, self.chosen)),
        }

    async def _add(self, action: Action) -> None:
        note = "Write tool or tool(glob), such as execute_command(npm run *)"
        if text := await self.controller.show(InputDialog(f"New rule: {action}", note)):
            rule = Rule(action, text)
            if scope := await self.controller.show(Picker("For how long?", _SCOPES, search=False)):
                await asyncio.to_thread(self.gate.add, action, rule.text, scope)
