"""What each key does on the main screen."""

import asyncio
import contextlib
import itertools
import os
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.screens import editor
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import Choice, Picker
from kourai_tui.state import paths, prompts
from kourai_tui.state.schema import suggestion
from kourai_tui.tools.filesystem import tree
from kourai_tui.widgets.completion import CompletionMenu

_FILES_FRESH_SECONDS = 10.0
_QUIT_SECONDS = 2.0
_MAX_FILES = 100_000


class KeyHandler:
    """A key goes to the completion menu, then the card, then its action `on_NAME`."""

    def __init__(self, controller: Controller, history: list[str]) -> None:
        self.controller, self.main, self.prompt = (
            controller,
            controller.main,
            controller.main.prompt,
        )
        self.menu = CompletionMenu()
        self.history = history
        self._recalled: int | None = None
        self._draft = self._dismissed = ""
        self._files: list[str] = []
        self._listed_at = self._cancelled_at = float("-inf")
        self.main.press, self.main.edited = self.press, self.edited
        self.main.copied = lambda: controller.meters.flash("Copied the selection")
        self.main.menu.show(self.menu.rows)

    def press(self, key: str) -> bool:
        self.controller.touched()
        action = self.controller.keys.action("main", key)
        if key == "question_mark" and not self.prompt.text and not self.controller.busy:
            action = "help"
        elif key == "ctrl+d" and not self.prompt.text:
            action = "cancel"
        if action or key in ("up", "down"):
            self.edited()  # keys can arrive faster than the prompt reports its changes
        if self._press_menu(key, action) or self.controller.questions.press(key, action):
            return True
        if action:
            getattr(self, f"on_{action}")()
        return bool(action) or (key in ("up", "down") and self._recall(key))

    def edited(self) -> None:
        self.controller.questions.edited()
        text, before = self.prompt.text, (self.menu.token, self.menu.items)
        if text != self._dismissed:
            self._dismissed = ""
        commands = {name: command.summary for name, command in self.controller.commands.items()}
        self.menu.offer("" if self._dismissed else self.prompt.before_cursor, commands, self._files)
        if before != (self.menu.token, self.menu.items):
            self.main.menu.redraw()
        stale = self.controller.clock() - self._listed_at > _FILES_FRESH_SECONDS
        if self.menu.token.startswith("@") and stale:
            self._listed_at = self.controller.clock()
            self.controller.spawn(self._list_files)

    def on_send(self) -> None:
        text = self.prompt.words.strip()
        head = text.split(None, 1)[0] if text else ""
        if self.prompt.before_cursor.endswith("\\"):
            self.prompt.replace_last(1, "\n")
        elif not text:
            if self.controller.session.waiting and not self.controller.busy:
                self.controller.submit("/diff")
        elif _is_command(head) and head[1:].lower() not in self.controller.commands:
            hint = suggestion(head[1:], self.controller.commands) or " /help lists them."
            self.controller.say(f"There is no command {head}.{hint}", "warning")
        else:
            self.controller.submit(self._take())

    def on_newline(self) -> None:
        self.prompt.replace("\n", *self.prompt.selection, maintain_selection_offset=False)

    def on_complete(self) -> None:
        if (
            self.controller.busy
            and self.prompt.text.strip()
            and not self.prompt.text.startswith("/")
        ):
            self.controller.enqueue(self._take())

    def on_stop(self) -> None:
        if self.controller.busy:
            self.controller.stop()
        else:
            self.on_bottom()

    def on_cancel(self) -> None:
        if self.prompt.selected_text:
            self.controller.copy(self.prompt.selected_text)
        elif self.prompt.text:
            self.prompt.put("")
        elif self.controller.clock() - self._cancelled_at < _QUIT_SECONDS:
            self.on_quit()
        else:
            self.controller.stop()
            self._cancelled_at = self.controller.clock()
            self.controller.meters.flash(f"{self.controller.keys.shown('cancel')} again quits")

    def on_quit(self) -> None:
        self.controller.app.exit()

    def on_help(self) -> None:
        self.controller.submit("/help")

    def on_copy(self) -> None:
        self.controller.submit("/copy")

    def on_fold(self) -> None:
        self.main.transcript.fold()

    def on_page_up(self) -> None:
        self.main.transcript.page(-1)

    def on_page_down(self) -> None:
        self.main.transcript.page(1)

    def on_top(self) -> None:
        self.main.transcript.go_to(0)

    def on_bottom(self) -> None:
        self.main.transcript.go_to(None)

    def on_palette(self) -> None:
        choices = [
            Choice(f"/{c.name}", c.summary, f"/{c.name}") for c in self.controller.commands.values()
        ]
        picker = Picker("Commands", choices)
        self.controller.app.push_screen(
            picker, lambda text: self.controller.submit(text) if text else None
        )

    def on_history(self) -> None:
        choices = [Choice(text, "", text) for text in reversed(self.history)]
        picker = Picker("Earlier orders", choices)
        self.controller.app.push_screen(picker, lambda text: self._put(text) if text else None)

    def on_editor(self) -> None:
        async def edit() -> None:
            self._put(await editor.edit(self.controller.app, self.prompt.words))

        self.controller.spawn(edit)

    def _press_menu(self, key: str, action: str) -> bool:
        menu = self.menu
        if not menu.items:
            return False
        text = menu.items[menu.index][0]
        if key in ("up", "down"):
            menu.move(1 if key == "down" else -1)
            self.main.menu.redraw()
        elif action == "stop":
            self._put(self.prompt.text)
        elif action == "send" and text.startswith("/"):
            # A loose match is only completed: a slip of the finger must not run /discard.
            self.prompt.replace_last(len(menu.token), text)
            return not (text.startswith(menu.token.lower()) or menu.index)
        elif action == "complete" or (action == "send" and text != menu.token):
            self.prompt.replace_last(len(menu.token), f"{text} ")
        else:
            return False
        return True

    def _put(self, text: str) -> None:
        """Set the draft without opening the menu on it."""
        self.prompt.put(text)
        self._dismissed = self.prompt.text
        self.edited()

    def _take(self) -> str:
        text, home = self.prompt.words.strip(), self.controller.session.forge.home
        self.prompt.put("")
        self.history = [*(other for other in self.history if other != text), text]
        self._recalled = None

        async def save() -> None:
            with contextlib.suppress(KouraiError):  # the session's log reports a full disk
                await asyncio.to_thread(prompts.add, home, text)

        self.controller.spawn(save)
        return text

    def _recall(self, key: str) -> bool:
        """Step through the history from the draft's first or last line."""
        prompt, end = self.prompt, len(self.history)
        at = end if self._recalled is None else self._recalled
        untouched = at < end and prompt.text == self.history[at]
        if key == "up":
            edge = prompt.navigator.is_first_wrapped_line(prompt.cursor_location)
        else:
            edge = prompt.navigator.is_last_wrapped_line(prompt.cursor_location)
        to = at + (1 if key == "down" else -1)
        if not (edge or untouched) or not 0 <= to <= end:
            return False
        if not untouched:
            self._draft = prompt.text
        self._recalled = to if to < end else None
        self._put(self.history[to] if to < end else self._draft)
        return True

    async def _list_files(self) -> None:
        self._files = await asyncio.to_thread(_files, self.controller.session.start)
        self.edited()


def _is_command(word: str) -> bool:
    """`/tmp/shot.png` and `/tmp` are paths."""
    return word.startswith("/") and word[1:].replace("-", "").isalnum() and not os.path.exists(word)


def _files(start: Path) -> list[str]:
    found = []
    with contextlib.suppress(KouraiError, OSError):  # a huge folder gives what was seen in time
        walk = tree.walk(paths.project_root(start), start, tree.Deadline())
        for entry, ignored in itertools.islice(walk, _MAX_FILES):
            if not ignored and not entry.is_dir():
                found.append(entry.path.removeprefix(f"{start}{os.sep}"))
    return found
