"""What stands under the portrait in the side pane: the line, earlier lines and the meters."""

from textual import events

from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.game.hud import Hud
from kourai_tui.widgets.game.speech import padded, quoted, spoken
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Portrait
from kourai_tui.widgets.rows import BLANK, Row, accent, box, line, name


class Comms(Panel):
    """It fills the pane, so a line being typed out never costs a layout.

    Attributes:
        waiting: How many scenes wait in the journal.
    """

    DEFAULT_CSS = "Comms { height: 1fr; }"

    def __init__(self, portrait: Portrait, animated: bool) -> None:
        super().__init__(self._draw)
        self.portrait = portrait
        self.actor = Animator(self, self._moved, animated, portrait.agent)
        self.hud = Hud()
        self.waiting = 0
        self._words: object = None

    def on_resize(self, event: events.Resize) -> None:
        self.redraw()

    def _moved(self) -> None:
        actor = self.actor
        self.portrait.pose(actor.agent, *actor.frames)
        words = (actor.agent, actor.said, actor.typed, *actor.earlier)
        if words != self._words:  # a blink changes nothing here
            self._words = words
            self.retouch()

    def _draw(self, width: int) -> list[Row]:
        height = self.size.height
        bubble = self._bubble(width)
        foot = self._foot(width)
        usual = 6 if width >= 26 else 5
        if height - max(usual, len(bubble)) - len(foot) < 5 + 2 * bool(self.hud.fresh):
            foot = []
        meters = self.hud.rows(width, height - max(usual, len(bubble)) - len(foot))
        room = height - len(meters) - len(foot)
        rows = bubble
        for said in self.actor.earlier:
            quote = [BLANK] * (len(rows) > len(bubble) or width < 26) + quoted(said, width)
            if len(rows) + len(quote) >= room:
                break
            rows = rows + quote
        return [*padded(rows, room), *meters, *foot]

    def _bubble(self, width: int) -> list[Row]:
        actor, said = self.actor, self.actor.said
        if not said:
            return []
        hers = said.speaker == actor.agent
        if width < 26:
            return spoken(said, width, actor.typed) if hers else quoted(said, width)
        rows = spoken(said, width - 4, actor.typed, "" if hers else "muted")
        if not hers:
            return box(name(said.speaker), rows, width, "rule")
        # The notch points at the speaker.
        left = (width - 3) // 2
        top = f"╭{'─' * left}┴{'─' * (width - 3 - left)}╮"
        colour = accent(said.speaker)
        return [Row(line((top, colour))), *box("", rows, width, colour)[1:]]

    def _foot(self, width: int) -> list[Row]:
        if not self.waiting:
            return []
        words = "a scene waits" if self.waiting == 1 else f"{self.waiting} scenes wait"
        words = words if width >= 26 else words.removeprefix("a ").partition(" wait")[0]
        return [Row(line((f"◆ {words}", "gold")), edge=line(("/journal", "muted")))]
