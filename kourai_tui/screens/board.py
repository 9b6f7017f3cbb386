"""The project's issue board."""

import asyncio

from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import Editor, InputDialog
from kourai_tui.screens.lists import Actions, ListScreen
from kourai_tui.state.board import Board, Issue
from kourai_tui.widgets.markdown import Markdown
from kourai_tui.widgets.rows import BLANK, Row, accent, line, wrap

_MARKS = {"open": ("○", "gold"), "in_progress": ("◐", "warn"), "closed": ("✓", "muted")}


class BoardScreen(ListScreen[Issue]):
    """Dismissed with an order, if the user sends an issue to the forge."""

    def __init__(self, controller: Controller) -> None:
        empty = "The board is empty. What the specialists notice but leave alone lands here."
        super().__init__("Board", controller.session.start.name, empty)
        self.controller, self.board = controller, Board(controller.session.forge.home)
        self._with_closed = False

    def load(self) -> list[Issue]:
        return self.board.issues(closed=self._with_closed)

    def draw(self, item: Issue, chosen: bool, width: int) -> list[Row]:
        mark, colour = _MARKS[item.status]
        state = f"  {item.status.replace('_', ' ')}" * (item.status != "open")
        state += f"  part of #{item.parent}" * bool(item.parent)
        title = line((item.title, "bold" * chosen), (state, "muted"))
        title += line((f"  {item.author.title()}", accent(item.author)))
        rows = wrap(title, width, line((f"{mark} ", colour), (f"#{item.id} ", "muted")))
        if chosen and item.body:
            rows += [*Markdown(line("  ")).rows(item.body, width), BLANK]
        return rows

    def actions(self) -> Actions:
        return {
            "enter": ("send to the forge", self._send),
            "n": ("new", self._create),
            "e": ("edit", self._edit),
            "x": ("close or reopen", self._toggle),
            "a": ("hide closed" if self._with_closed else "show closed", self._show_closed),
        }

    async def _send(self) -> None:
        issue = self.chosen
        await asyncio.to_thread(self.board.update, issue.id, status="in_progress")
        self.dismiss(issue.as_order())

    async def _create(self) -> None:
        if title := await self.controller.show(InputDialog("New issue", "Its title")):
            await asyncio.to_thread(self.board.create, title, author="you")

    async def _edit(self) -> None:
        issue = self.chosen
        if text := await self.controller.show(Editor(f"Issue #{issue.id}", issue.as_order())):
            title, _, body = text.strip().partition("\n")
            await asyncio.to_thread(self.board.update, issue.id, title=title, body=body.strip())

    async def _toggle(self) -> None:
        issue = self.chosen
        closed = issue.status == "closed"
        await asyncio.to_thread(self.board.update, issue.id, status="open" if closed else "closed")

    async def _show_closed(self) -> None:
        self._with_closed = not self._with_closed
