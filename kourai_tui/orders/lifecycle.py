"""Carries one order from its routing to its result, holding the forge meanwhile."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from kourai_tui.agents import wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.agents.subject import VALIDATORS
from kourai_tui.conversation.history import BYTES_PER_TOKEN
from kourai_tui.core.errors import BudgetSpent, KouraiError
from kourai_tui.events import Activity, Notice, Result, Routed
from kourai_tui.forge.git import ForgeError
from kourai_tui.orders import aside, mentions, outcome, placement
from kourai_tui.orders.crew import EDITORS
from kourai_tui.orders.pipeline import Pipeline
from kourai_tui.proof.prover import Prover
from kourai_tui.proof.verdict import strictest
from kourai_tui.providers.base import ProviderError

T = TypeVar("T")
Routing = Callable[[], Awaitable[Routed | None]]

CANCELLED = Result("none", "Cancelled.", status="cancelled")
INTERRUPTED = Result("none", "Stopped.", status="interrupted", exit_code=130)


class _Taken(ForgeError):
    """The forge is not to be had, as when another Kourai is at work in it."""


async def carry_out(
    bench: Bench,
    routing: Routing,
    done: Sequence[Report] = (),
    *,
    trusted: bool = False,
) -> Result:
    """Cancelling this gives an interrupted result, with the work so far kept.

    `done` holds the stages that an earlier try finished. `trusted` says that the user has already
    let this project's tests run, so the baseline may start while they read the card.
    """
    forge = bench.forge
    preparing = asyncio.create_task(_prepare(bench, trusted))
    deciding = asyncio.ensure_future(routing())
    try:
        try:
            clashes = await asyncio.shield(preparing)
        except _Taken:
            if aside.may_answer(bench.memory.exchanges[-1].order):
                if not (routed := await deciding):
                    return CANCELLED
                if routed.pipeline == wording.ANSWER:
                    return await aside.answer(routed, bench)
            raise
        # The user may save files while the card waits, and a clash is handled by the route.
        resync = bool(clashes) or not deciding.done()
        if not (routed := await deciding):
            return CANCELLED
        bench.emit(routed)
        # What the validators said in passing finished no stage.
        stages = tuple(report for report in done if report.agent not in VALIDATORS)
        request = await _sync_again(bench, routed) if resync else ""
        if not EDITORS.intersection(routed.pipeline):
            await bench.prover.close()  # a question needs no baseline
        return await _run(bench, await _brief(bench, routed, stages, request))
    except asyncio.CancelledError:
        return INTERRUPTED
    finally:
        deciding.cancel()
        await _despite_cancel(asyncio.wait((preparing, deciding)))
        if not deciding.cancelled():
            deciding.exception()  # where the forge failed first, nobody has looked at it
        if not preparing.exception():
            await _despite_cancel(bench.prover.close())
            await _despite_cancel(asyncio.to_thread(forge.release))


async def _prepare(bench: Bench, trusted: bool) -> tuple[str, ...]:
    forge = bench.forge
    try:
        await asyncio.to_thread(forge.acquire)
    except ForgeError as error:
        raise _Taken(str(error)) from error
    try:
        clashes = await asyncio.to_thread(forge.sync)
        bench.prover = Prover(forge, bench.trial, bench.emit)
    except BaseException:
        forge.release()
        raise
    if trusted and not forge.in_place and placement.proves_here(bench):
        bench.prover.baseline.start()
    return clashes


async def _run(bench: Bench, brief: Brief) -> Result:
    forge, edits = bench.forge, bool(EDITORS.intersection(brief.pipeline))
    pipeline = Pipeline(brief, bench)
    error: KouraiError | None = None
    try:
        if edits:
            kind = strictest(forge.ledger.kind, brief.kind)
            orders = tuple(dict.fromkeys((*forge.ledger.orders, brief.order)))
            await bench.set_up()
            await asyncio.to_thread(forge.begin, kind, orders)
            needs_baseline = bool(brief.kind) and placement.proves_here(bench)
            await bench.prover.begin(kind, "\n".join(orders), needs_baseline)
        try:
            await pipeline.run()
        except (ProviderError, BudgetSpent) as stop:
            error = stop
            await pipeline.prove()  # measuring costs nothing
    except KouraiError as stop:
        error = error or stop
    except asyncio.CancelledError:
        result = await _despite_cancel(_conclude(pipeline, edits))
        text = "Stopped. The work so far is kept." if result.files else "Stopped."
        return dataclasses.replace(result, text=text, status="interrupted", exit_code=130)
    result = await _despite_cancel(_conclude(pipeline, edits))
    if error:
        text = f"{error}\n{result.text}" if result.files else str(error)
        return dataclasses.replace(result, text=text, status="error", exit_code=error.exit_code)
    return result


async def _sync_again(bench: Bench, routed: Routed) -> str:
    """Returns what Techne must do first, where the user's edits clash with the waiting work."""
    forge, base, request = bench.forge, bench.forge.ledger.base, ""
    resolving = "techne" in routed.pipeline
    bench.emit(Activity("Syncing the forge"))
    conflicts = await asyncio.to_thread(forge.sync, allow_conflicts=resolving)
    if forge.ledger.base != base:
        await bench.prover.close()
        bench.prover = Prover(forge, bench.trial, bench.emit)
    if conflicts:
        names = ", ".join(map(bench.relative, conflicts))
        bench.emit(Notice(f"Your own edits clash with the waiting work in {names}.", "warning"))
        request = resolving * (
            f"First resolve the conflict markers in {names}. The `yours` side is the user's own "
            "newer edit: keep what both sides meant."
        )
    return request


async def _brief(bench: Bench, routed: Routed, done: tuple[Report, ...], request: str) -> Brief:
    forge, edits = bench.forge, bool(EDITORS.intersection(routed.pipeline))
    if forge.waiting and edits and not done:
        bench.emit(Notice("This order builds on the result that is waiting."))
    if edits and await asyncio.to_thread(forge.starts_in_ignored):
        text = (
            f"The repository at {forge.checkout.path} ignores {forge.start}, so no diff will hold "
            "a change here. Start in a folder that it tracks, or run `git init` here."
        )
        bench.emit(Notice(text, "warning"))
    limit = 24_000
    if bench.has_model and "@" in routed.order and routed.pipeline[0] not in VALIDATORS:
        limit = min(limit, await bench.caller.room(routed.pipeline[0]) * BYTES_PER_TOKEN // 5)

    def gather() -> Brief:
        return Brief(
            routed.order,
            routed.pipeline,
            routed.readback,
            routed.kind,
            mentions.files(routed.order, routed.files, forge)
            if "kallos" in routed.pipeline[:1]
            else (),
            done,
            mentions.attachments(routed.order, forge, limit) if "@" in routed.order else "",
            mentions.images(routed.order, forge.start),
            request,
        )

    return await asyncio.to_thread(gather)


async def _conclude(pipeline: Pipeline, edits: bool) -> Result:
    bench, forge = pipeline.bench, pipeline.bench.forge
    await bench.toolbox.stop_subagents()
    await bench.prover.close()
    earlier, ledger = forge.waiting, forge.ledger
    tip = await asyncio.to_thread(forge.snapshot) if edits else ledger.tip
    proof = pipeline.proved[1] if pipeline.proved and pipeline.proved[0] == tip else None
    is_news = bool(proof) or tip != ledger.tip
    diffs = await asyncio.to_thread(forge.diff, ledger.base, tip) if is_news else ()
    result = outcome.result_of(pipeline.brief.reports, diffs, proof)
    result = outcome.with_doubts(result, pipeline.claims)
    result = dataclasses.replace(result, applied=forge.in_place and bool(diffs))
    if earlier and tip == ledger.tip:
        commits = result.commits or earlier.commits
        kept = dataclasses.replace(result if is_news else earlier, commits=commits)
    else:
        kept = result
    await asyncio.to_thread(forge.finish, tip, kept)
    return kept if is_news else result


async def _despite_cancel(work: Awaitable[T]) -> T:
    """Finish what must not be left half done, however often the user presses Esc."""
    task = asyncio.ensure_future(work)
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait((task,))
    return task.result()
