"""The journal: bonds, scenes, virtues, memories and the lines heard lately."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from kourai_tui.game.bonds import HURT_AT
from kourai_tui.game.journal import Journal
from kourai_tui.screens.game.sheet import Sheet, digit, window
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.game.hud import bar, format_affinity
from kourai_tui.widgets.rows import BLANK, Row, accent, indent, line, name, padded, wrap


@dataclass(frozen=True)
class JournalItem:
    """`detail` shows under the list while the item is chosen."""

    who: str
    rows: list[Row]
    expression: str = "neutral"
    scene: str = ""
    detail: str = ""


def _bonds(journal: Journal, width: int) -> Iterator[JournalItem]:
    for meter in journal.bonds:
        who, hurt = meter.who, meter.jealousy >= HURT_AT
        mood = (f"jealousy {meter.jealousy:.2f}" * bool(meter.jealousy), "bad" if hurt else "warn")
        rows = [
            Row(line(name(who), (f"  {meter.title}", "muted")), edge=line(mood)),
            Row(
                line(
                    bar(meter.affinity, width - 5, who, meter.next_at),
                    f" {format_affinity(meter.affinity)}",
                )
            ),
        ]
        detail = f"Warms to {meter.likes}."
        detail += f" Last change: {meter.reason}." * bool(meter.reason)
        detail += f" ◇ Next scene at {meter.next_at}." * bool(meter.next_at)
        face = "happy" if meter.affinity >= 0.6 and not hurt else meter.expression
        yield JournalItem(who, rows, face, detail=detail)


def _scenes(journal: Journal, width: int) -> Iterator[JournalItem]:
    for scene in (*journal.waiting, *journal.replay):
        waits = scene in journal.waiting
        label = line((scene.title, "bold" * waits), (f"  {scene.who.title()}", accent(scene.who)))
        state = (" ◆ waiting", "gold") if waits else (" replay", "muted")
        detail = "Enter begins it." if waits else scene.memory
        yield JournalItem(scene.who, [Row(label, edge=line(state))], scene=scene.id, detail=detail)


def _virtues(journal: Journal, width: int) -> Iterator[JournalItem]:
    for virtue in journal.virtues:
        gauge = bar(virtue.value % 1, width - 16, virtue.patron)
        label = (f"{virtue.name.title():<10}", virtue.patron)
        detail = f"{virtue.meaning[:1].upper()}{virtue.meaning[1:]}."
        detail += f" Its patron is {virtue.patron.title()}."
        yield JournalItem(
            virtue.patron, [Row(line(label, gauge, f"{virtue.value:6.2f}"))], detail=detail
        )


def _memories(journal: Journal, width: int) -> Iterator[JournalItem]:
    for memory in journal.memories:
        day = line((f"{datetime.fromtimestamp(memory.at):%d %b %Y}", "muted"))
        rows = [Row(name(memory.who), edge=day), *wrap(speech.styled(memory.text), width)]
        yield JournalItem(memory.who, rows, "happy")


def _heard(journal: Journal, width: int) -> Iterator[JournalItem]:
    for said in journal.heard:
        yield JournalItem(said.speaker or "puck", speech.quoted(said, width, ""), said.expression)


# Each page: what lists it, and what it says while empty.
PAGES: dict[str, tuple[Callable[[Journal, int], Iterator[JournalItem]], str]] = {
    "Bonds": (_bonds, ""),
    "Scenes": (_scenes, "No scenes yet. A maiden's first opens at affinity 0.3."),
    "Virtues": (_virtues, ""),
    "Memories": (_memories, "Blank pages. Mneme has the pen ready."),
    "Heard": (_heard, "Nobody has said a word. Enjoy it while it lasts."),
}


class JournalScreen(Sheet[str]):
    """Dismissed with the id of a scene to play."""

    def __init__(self, journal: Journal, animated: bool, page: str = "") -> None:
        super().__init__(animated, "mneme")
        self.journal = journal
        self.page = list(PAGES).index(page or ("Scenes" if journal.waiting else "Bonds"))
        self.chosen = 0
        self._items: list[JournalItem] = []
        self._listed: tuple[int, int] | None = None
        self._targets: dict[int, int] = {}
        self._tabs: list[range] = []

    def press(self, key: str) -> None:
        steps = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -6, "pagedown": 6}
        if key in ("left", "right", "tab", "shift+tab"):
            self._turn((self.page + (1 if key in ("right", "tab") else -1)) % len(PAGES))
        elif (number := digit(key, len(PAGES))) is not None:
            self._turn(number)
        elif key in steps:
            self.chosen = max(0, min(self.chosen + steps[key], len(self._items) - 1))
        elif key == "enter" and self._items and self._items[self.chosen].scene:
            self.finish(self._items[self.chosen].scene)
        elif key == "q":
            self.finish()

    def click(self, x: int, y: int) -> None:
        if y == 0:
            self._turn(next((n for n, span in enumerate(self._tabs) if x in span), self.page))
        elif self._targets.get(y) == self.chosen:
            self.press("enter")
        else:
            self.chosen = self._targets.get(y, self.chosen)

    def _turn(self, page: int) -> None:
        self.page, self.chosen = page, 0

    def draw(self, width: int) -> list[Row]:
        art = self.art(width)
        inner = width - 4 - speech.margin(art)
        lister, empty = list(PAGES.values())[self.page]
        if self._listed != (self.page, inner):
            self._listed, self._items = (self.page, inner), list(lister(self.journal, inner - 2))
        item = self._items[self.chosen] if self._items else JournalItem("mneme", [])
        head = [self._tab_row(width - 4), *[BLANK] * (self.room >= 14)]
        height = min(self.room - len(head), 16)
        detail = wrap((item.detail, "muted"), inner, "  ") if item.detail else []
        detail = padded(detail, 4 if height >= 14 else 3) if detail else []
        gap = [BLANK] * (height >= 14 and list(PAGES)[self.page] in ("Memories", "Heard"))
        blocks = [
            [*indent(each.rows, ("▌ " if number == self.chosen else "  ", "gold")), *gap]
            for number, each in enumerate(self._items)
        ]
        shown = window(blocks, self.chosen, height - len(detail))
        self._targets = {y: number for y, (number, _) in enumerate(shown, len(head))}
        listed = [row for _, row in shown] or wrap((empty, "italic muted"), inner)
        rows = [*padded(listed, height - len(detail)), *detail]
        rows = speech.beside(item.who, (item.expression, *self.animator.frames[1:]), art, rows)
        keys = [("↑↓", "move"), ("←→", "page"), *[("enter", "play")] * bool(item.scene)]
        return self.frame(("Journal", "bold gold"), head + rows, width, [*keys, ("esc", "close")])

    def _tab_row(self, width: int) -> Row:
        text, self._tabs = line(), []
        for number, title in enumerate(PAGES):
            here = number == self.page
            label = f" {title} " if width >= 46 else title
            start = text.cell_len
            text += line((label, "bold reverse gold" if here else "muted"), " ")
            self._tabs.append(range(start, text.cell_len))
        return Row(text)
