"""Who can be given a stage."""

from collections.abc import Awaitable, Callable

from kourai_tui.agents import aidos, aletheia, dokimasia, kallos, metis, mneme, techne
from kourai_tui.agents.brief import Brief
from kourai_tui.agents.context import OrderContext
from kourai_tui.agents.hephaestus import answer
from kourai_tui.agents.reports import Report

Agent = Callable[[Brief, OrderContext], Awaitable[Report]]

CREW: dict[str, Agent] = {
    "hephaestus": answer.run,
    "metis": metis.run,
    "techne": techne.run,
    "dokimasia": dokimasia.run,
    "kallos": kallos.run,
    "mneme": mneme.run,
    "aidos": aidos.run,
    "aletheia": aletheia.run,
}
