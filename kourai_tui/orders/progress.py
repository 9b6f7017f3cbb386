"""What a session knows from its events, whether they are live or replayed from its log."""

from dataclasses import dataclass, field

from kourai_tui import events
from kourai_tui.agents import wording
from kourai_tui.agents.brief import Report
from kourai_tui.conversation.memory import Exchange, Memory
from kourai_tui.conversation.meter import Meter
from kourai_tui.events import Event, Routed, Usage
from kourai_tui.orders.crew import EDITORS


@dataclass
class Progress:
    """`unfinished` is an order that stopped short, and `done` the stages that it did finish."""

    memory: Memory = field(default_factory=Memory)
    meter: Meter = field(default_factory=Meter)
    unfinished: Routed | None = None
    done: list[Report] = field(default_factory=list)
    _chatting: bool = False
    _stumbled: bool = False
    _routed: bool = False
    _set_aside: tuple[Routed, list[Report]] | None = None

    def observe(self, event: Event) -> None:
        exchanges = self.memory.exchanges
        match event:
            case events.Spent():
                self.meter.add(event)
            case events.OrderGiven(text, steering=True) if exchanges:
                exchanges[-1].order += f"\n{text}"
            case events.OrderGiven(text, chat=chat):
                self.meter.this_order, self._chatting = Usage(), chat
                self._routed = False
                if exchanges and not exchanges[-1].outcome:
                    exchanges[-1].outcome = "Interrupted."
                exchanges += [Exchange(text)] * (not chat)
            case Routed():
                if not _only_looks(event):
                    self._set_aside = None
                elif self.unfinished and not _only_looks(self.unfinished):
                    self._set_aside = (self.unfinished, self.done)
                if event != self.unfinished:
                    self.done = []
                self.unfinished, self._stumbled, self._routed = event, False, True
                if exchanges:
                    exchanges[-1].order = event.order or exchanges[-1].order
            case events.StageFinished(agent, outcome, summary, data):
                self._stumbled |= outcome != "done"
                if not self._stumbled:
                    self.done.append(Report(agent, summary, data.get("text", ""), outcome, data))
            case events.Result() if not self._chatting:
                coder = [r.text for r in self.done if r.agent == "techne" and event.files][:1]
                if exchanges:
                    exchanges[-1].outcome = " ".join([*coder, event.text]) or "Done."
                if event.status == "done" and self._routed and not self._stumbled:
                    self.unfinished, self.done = self._set_aside or (None, [])
                    self._set_aside = None
            case events.Accepted() | events.Discarded() | events.Undone():
                self.unfinished, self.done, self._set_aside = None, [], None
                if exchanges:
                    exchanges[-1].outcome += f" [The change was {event.type}.]"
            case events.Compacted(summary, kept):
                self.memory.fold(summary, kept)


def _only_looks(routed: Routed) -> bool:
    """A question or a test run, after which a stopped order can still be retried."""
    asks = len(routed.pipeline) == 1 and wording.job(routed.order) in ("question", "test")
    return asks or EDITORS.isdisjoint(routed.pipeline)
