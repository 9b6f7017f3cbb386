"""Who can be given a stage."""

from collections.abc import Awaitable, Callable

from kourai_tui.agents import aidos, aletheia, dokimasia, hephaestus, kallos, metis, mneme, techne
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report

Agent = Callable[[Brief, Bench], Awaitable[Report]]

CREW: dict[str, Agent] = {
    "hephaestus": hephaestus.run,
    "metis": metis.run,
    "techne": techne.run,
    "dokimasia": dokimasia.run,
    "kallos": kallos.run,
    "mneme": mneme.run,
    "aidos": aidos.run,
    "aletheia": aletheia.run,
}
EDITORS = frozenset({"techne", "dokimasia", "kallos"})
