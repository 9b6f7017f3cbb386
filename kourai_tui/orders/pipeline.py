"""Runs a confirmed order's stages in turn, and has the result proved."""

import asyncio
import dataclasses
from collections.abc import Mapping, Sequence

from kourai_tui import tracing
from kourai_tui.agents import aidos, aletheia, wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.agents.claims.report import ClaimReport
from kourai_tui.agents.subject import VALIDATORS
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Message, Notice, Proof, StageFinished, StageStarted
from kourai_tui.forge.diff import FileDiff, oversized
from kourai_tui.orders import placement
from kourai_tui.orders.crew import CREW, EDITORS, Agent
from kourai_tui.providers.base import ProviderError

# These concern one specialist's model or machine. A bad key or a spent quota stops the order.
_SKIPPABLE = ("unreachable", "no_key", "rejected")


class Pipeline:
    """
    Attributes:
        brief: Grows by a report with each stage. Those it starts with are not run again.
        proved: The last proof, and the tree that it is about.
        claims: What Aletheia made of the agents' words, once the proof was in.
    """

    def __init__(self, brief: Brief, bench: Bench, crew: Mapping[str, Agent] = CREW) -> None:
        self.brief = brief
        self.bench = bench
        self.crew = crew
        self.proved: tuple[str, Proof] | None = None
        self.claims = ClaimReport()
        self._screened: set[tuple[str, bytes]] = set()
        self._warned = False

    async def run(self) -> None:
        if set(self.brief.pipeline) <= set(VALIDATORS):
            for agent in self.brief.pipeline:
                await self._stage(agent)
            return
        with aletheia.overheard(self.bench.caller) as said:
            await self._run_stages()
        if not any(report.data.get("rejected") for report in self.brief.reports):
            proof = self.proved[1] if self.proved else None
            self.claims = await aletheia.review(self.brief.reports, said, proof, self.bench)

    async def _run_stages(self) -> None:
        done = {report.agent for report in self.brief.reports}
        stages = [agent for agent in self.brief.pipeline if agent not in done]
        for agent in stages:
            if agent == "mneme":
                await self._prove_and_mend()
            if not self.brief.leads(agent) and agent != "metis" and not await self._has_work():
                self._finish(Report(agent, "Nothing to do: no file changed"))
                continue
            report = await self._stage(agent)
            if report.data.get("rejected"):
                return
            if agent == "kallos":
                await self._lint_rounds(report)
        await self._prove_and_mend()

    async def prove(self) -> Proof | None:
        """The proof of the files as they are now; None where this order gives no cause for one."""
        if EDITORS.isdisjoint(self.brief.pipeline):
            return None
        tip = await asyncio.to_thread(self.bench.forge.snapshot)
        if self.proved and self.proved[0] == tip:
            return self.proved[1]
        if not await self._is_open(tip):
            return None
        self.proved = await placement.prove(self.bench, self.brief.reports)
        return self.proved[1]

    async def perform(self, agent: str, brief: Brief) -> Report:
        """Her work alone, here or on the machine that the settings name."""
        bench = self.bench
        if placement.where(agent, brief, bench):
            return await placement.run_there(agent, brief, bench)
        with tracing.agent(agent):
            answers = brief.pipeline == (agent,) and agent not in ("hephaestus", *VALIDATORS)
            if answers and wording.job(brief.order) == "question":
                work = await bench.work(agent, brief, "Answer the question. Change no file.")
                return Report(agent, work.stopped or "Answered", work.text, work.outcome)
            return await self.crew[agent](brief, bench)

    async def _prove_and_mend(self) -> None:
        """The whole suite may show a failure that the related tests did not."""
        known = self.proved
        proof = await self._screen_and_prove()
        tester = self._latest("dokimasia")
        if not proof or known is self.proved or not tester or tester.outcome != "done":
            return
        if proof.verdict == "failed" and set(proof.newly_failing) - {
            *tester.data.get("failing", ())
        }:
            await self._stage("dokimasia", "The whole suite has failures.")
            if "kallos" in self.brief.pipeline:
                await self._stage("kallos")
            await self._screen_and_prove()

    async def _screen_and_prove(self) -> Proof | None:
        """Aidos edits first, so that the proof is of the files that the user will get."""
        if EDITORS.intersection(self.brief.pipeline) and await self._has_work():
            await aidos.screen_files(self.bench, self.brief, self._screened)
        return await self.prove()

    async def _lint_rounds(self, report: Report) -> None:
        for _ in range(self.bench.settings.max_iterations):
            if not report.data.get("findings") or "techne" not in self.brief.pipeline:
                return
            coder = await self._stage("techne", f"{report.text}\n\nFix their causes.")
            if not coder.data.get("files"):
                return
            report = await self._stage("kallos")

    async def _stage(self, agent: str, request: str = "") -> Report:
        bench = self.bench
        said = "".join(f"\n\nThe user adds: {words}" for words in bench.steered)
        bench.steered.clear()
        self.brief = dataclasses.replace(self.brief, order=self.brief.order + said)
        brief = dataclasses.replace(self.brief, request=request or self.brief.request)
        self.brief = dataclasses.replace(self.brief, request="")
        bench.emit(StageStarted(agent, placement.where(agent, brief, bench)))
        try:
            report = await self.perform(agent, brief)
            report = await aidos.screen_report(report, bench, brief)
        except BaseException as error:
            if not (isinstance(error, ProviderError) and error.fault in _SKIPPABLE):
                bench.emit(StageFinished(agent, "interrupted", "Stopped"))
                raise
            bench.emit(Notice(f"{agent.title()} is skipped. {error}", "warning"))
            report = Report(agent, "Skipped", outcome="skipped", data={"why": str(error)})
        await bench.checkpoint()
        if report.data.get("show") and report.text != report.summary:
            bench.emit(Message(agent, report.text))
        return self._finish(report)

    def _finish(self, report: Report) -> Report:
        self.brief = dataclasses.replace(self.brief, reports=(*self.brief.reports, report))
        data = {**report.data, "text": report.text}
        self.bench.emit(StageFinished(report.agent, report.outcome, report.summary, data))
        return report

    def _latest(self, agent: str) -> Report | None:
        return next((r for r in reversed(self.brief.reports) if r.agent == agent), None)

    async def _has_work(self) -> bool:
        return await self._is_open(await asyncio.to_thread(self.bench.forge.snapshot))

    async def _is_open(self, tip: str) -> bool:
        """Whether there is work to check. An earlier order's proof is no credit to this one."""
        ledger = self.bench.forge.ledger
        proven = tip == ledger.tip and ledger.result and ledger.result.verdict == "proven"
        if tip == ledger.base or proven:
            return False
        await self._mind_size(await asyncio.to_thread(self.bench.forge.diff, ledger.base, tip))
        return True

    async def _mind_size(self, diffs: Sequence[FileDiff]) -> None:
        if not (size := await asyncio.to_thread(oversized, diffs)):
            return
        if excess := await asyncio.to_thread(oversized, diffs, times=10):
            raise KouraiError(
                f"{excess} That is too much to check. Have it removed, or settle it unchecked."
            )
        if not self._warned:
            self._warned = True
            text = f"{size} Checking it may take minutes. If you stop the order, its work is kept."
            self.bench.emit(Notice(text, "warning"))
