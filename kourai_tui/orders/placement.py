"""Decides which machine runs a stage or the proof, and says so in the proof."""

import asyncio
import dataclasses
import importlib
from collections.abc import Sequence

from kourai_tui.agents import wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.core import extras
from kourai_tui.core.cast import SPECIALISTS
from kourai_tui.events import Notice, Proof, ProofLine
from kourai_tui.providers.base import ProviderError
from kourai_tui.state.keys import mask

PROVER = "dokimasia"


def where(agent: str, brief: Brief, bench: Bench) -> str:
    """The address at which her stage runs; empty for this process."""
    # Asked alone, Mneme reads the user's own repository, which does not travel.
    if agent not in SPECIALISTS or (agent == "mneme" and brief.leads(agent)):
        return ""
    if wording.names_a_skill(brief.order):  # nor do the user's skills
        return ""
    return mask(bench.settings.agents.get(agent, ""))


def proves_here(bench: Bench) -> bool:
    return PROVER not in bench.settings.agents


async def run_there(agent: str, brief: Brief, bench: Bench) -> Report:
    await _load()
    from kourai_tui.orders import remote

    report = await remote.stage(agent, brief, bench)
    return dataclasses.replace(report, data={**report.data, "where": where(agent, brief, bench)})


async def prove(bench: Bench, reports: Sequence[Report]) -> tuple[str, Proof]:
    """The proof and its tree, measured on Dokimasia's machine if she has one that answers."""
    if not proves_here(bench):
        await _load()
        from kourai_tui.orders import remote

        try:
            tip, proof = await remote.prove(PROVER, bench)
            return tip, _located(proof, mask(bench.settings.agents[PROVER]), reports)
        except ProviderError as error:
            bench.emit(Notice(f"The proof is measured on this machine. {error}", "warning"))
    check, proof = await bench.prover.prove()
    plain = proves_here(bench) and not any("where" in report.data for report in reports)
    return check.tip, proof if plain else _located(proof, "this machine", reports)


def _located(proof: Proof, place: str, reports: Sequence[Report]) -> Proof:
    stages = (f"{r.agent.title()} ran on {r.data['where']}" for r in reports if "where" in r.data)
    line = ProofLine("Where", "ok", f"measured on {place}", tuple(dict.fromkeys(stages)))
    return dataclasses.replace(proof, lines=(*proof.lines, line))


async def _load() -> None:
    extras.require("a2a")
    await asyncio.to_thread(importlib.import_module, "kourai_tui.orders.remote")
