"""The screen that shows and edits the permission rules."""

import asyncio
import functools

from kourai_tui.frontends.slash.frontend import Choice
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import InputDialog, Picker
from kourai_tui.screens.lists import ListAction, ListScreen
from kourai_tui.state.rules import Action, Rule, Scope
from kourai_tui.tools.permissions.gate import Gate
from kourai_tui.widgets.rows import Row, line, wrap

_COLOURS = {"allow": "good", "ask": "warn", "deny": "bad"}
_SCOPES: tuple[Choice[Scope], ...] = (
    Choice("This project", "kept until you remove it", "project"),
    Choice("This session", "until you quit, /clear or change the model", "session"),
)


class PermissionsScreen(ListScreen[Rule]):
    """Lists the gate's rules in the order in which they are tried. `sandbox` is its name."""

    def __init__(self, controller: Controller, gate: Gate, sandbox: str) -> None:
        super().__init__(
            "Permissions",
            note=f"mode {gate.mode} · sandbox {sandbox}",
            when_empty="No rules yet. File tools in the forge and sandboxed commands need none.",
        )
        self.controller = controller
        self.gate = gate

    def load(self) -> list[Rule]:
        return self.gate.rules()

    def draw(self, item: Rule, chosen: bool, width: int) -> list[Row]:
        label = line((f"{item.action:<7}", _COLOURS[item.action]), (f"{item.scope:<9}", "muted"))
        return wrap((item.text, "bold" if chosen else ""), width, label)

    def actions(self) -> dict[str, ListAction]:
        return {
            "a": ListAction("allow…", functools.partial(self._add, "allow")),
            "s": ListAction("ask…", functools.partial(self._add, "ask")),
            "d": ListAction("deny…", functools.partial(self._add, "deny")),
            "x": ListAction("remove", self._remove),
        }

    async def _add(self, action: Action) -> None:
        note = "Write tool or tool(glob), such as execute_command(npm run *)"
        text = await self.controller.show(InputDialog(f"New rule: {action}", note))
        if not text:
            return
        rule = Rule(action, text)  # raises for a malformed one, before anything more is asked
        if scope := await self.controller.show(Picker("For how long?", _SCOPES, search=False)):
            await asyncio.to_thread(self.gate.add, action, rule.text, scope)

    async def _remove(self) -> None:
        await asyncio.to_thread(self.gate.remove, self.chosen)
