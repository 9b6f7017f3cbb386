"""The main screen's layout. It imports no engine, so that typing works at once."""

from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from kourai_tui.widgets.keys import Keymap
from kourai_tui.widgets.pager import Drawn, Pager
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.prompt import Prompt
from kourai_tui.widgets.rows import BLANK, Row, hints, indent, line, wrap
from kourai_tui.widgets.side import SidePane

PLACEHOLDER = "Give an order, or ask about the code"
_WORDMARK = (
    "█ ▄▀ ▄▀▀▄ █  █ █▀▀▄ ▄▀▀▄ █",
    "██   █  █ █  █ █▄▄▀ █▄▄█ █",
    "█ ▀▄ ▀▄▄▀ ▀▄▄▀ █ ▀▄ █  █ █",
)
_GLOW = ("gold", "warn", "hephaestus")


def _nothing() -> None:
    pass


class MainScreen(Screen[None], inherit_bindings=False):
    """
    Attributes:
        early: What was sent before the session was ready.
        press: Sees each key before the prompt does. The controls replace it, and the two below.
    """

    AUTO_FOCUS = "#prompt"

    def __init__(self, folder: Path, keys: Keymap, playing: bool) -> None:
        super().__init__(id="_default")
        self.folder, self.keys = folder, keys
        self.early: list[str] = []
        self.press: Callable[[str], bool] = self._press_early
        self.edited: Callable[[], None] = _nothing
        self.copied: Callable[[], None] = _nothing
        self.transcript = Pager([self.welcome()], follows=True, id="transcript")
        self.prompt = Prompt(lambda key: self.press(key))
        self.prompt.placeholder = PLACEHOLDER
        self.strip = Panel(lambda _: [BLANK], id="strip")
        self.menu = Panel(id="menu")
        self.status = Panel(id="status")
        self.side = SidePane(playing)

    def compose(self) -> ComposeResult:
        caret = Panel(lambda _: [Row(line(("❯", "bold gold")))], id="caret")
        composer = Horizontal(caret, self.prompt, id="composer")
        yield Vertical(self.transcript, self.strip, self.menu, composer, self.status, id="work")
        yield self.side

    def welcome(self) -> Drawn:
        def draw(width: int) -> list[Row]:
            folder = self.folder.absolute()
            inside = folder.is_relative_to(Path.home())
            shown = Path("~", folder.relative_to(Path.home())) if inside else folder
            rows = [Row(gutter=line(part)) for part in zip(_WORDMARK, _GLOW, strict=True)]
            rows += [BLANK, *wrap((str(shown), "bold"), width - 1)]
            promise = "Work happens in a copy. Your files change only when you accept."
            rows += [*wrap((promise, "muted"), width - 1), BLANK]
            keys = [("/", "commands"), ("@", "files and agents"), ("!", "shell")]
            keys += [(self.keys.shown("newline"), "new line"), (self.keys.shown("help"), "help")]
            return [BLANK, *indent(rows + hints(keys, width - 1), " ")]

        return Drawn(draw)

    def on_resize(self, event: events.Resize) -> None:
        self.side.fit(event.size)
        for card in self.query("Card"):
            card.post_message(events.Resize(card.size, card.virtual_size))

    def on_text_area_changed(self) -> None:
        self.edited()

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.pager is self.transcript:
            self.transcript.fold(event.index)

    def on_pager_copied(self) -> None:
        self.copied()

    def _press_early(self, key: str) -> bool:
        action = self.keys.action("main", key)
        if action == "send" and self.prompt.text.strip():
            self.early.append(self.prompt.words)
            self.prompt.put("")
            self.strip.show(lambda _: [Row(line(("Lighting the forge…", "muted")))])
        elif action == "newline":
            self.prompt.insert("\n")
        elif action == "stop":
            self.early.clear()
        elif action in ("quit", "cancel"):
            self.app.exit()
        return bool(action)
