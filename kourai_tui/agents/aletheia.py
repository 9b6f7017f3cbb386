"""Aletheia: checks what the agents claim against the project, the proof and the literature."""

import asyncio
import contextlib
import importlib
import re
from collections.abc import Iterator, Mapping, Sequence

from kourai_tui.agents import subject
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report, prompt
from kourai_tui.agents.claims import opinion
from kourai_tui.agents.claims.check import NOT_LOOKED_UP, check_all
from kourai_tui.agents.claims.project import Project
from kourai_tui.agents.claims.report import Claim, ClaimReport
from kourai_tui.agents.prose import Source, blank
from kourai_tui.agents.subject import Subject
from kourai_tui.conversation.calls import Caller
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Activity, Event, Message, Permit, Proof, StageFinished
from kourai_tui.state import textfile
from kourai_tui.state.rules import Rule, StoredRules

LOOKUP = "look_up_citations"
_LISTED = 20
_SPEC_SECTION = re.compile(r"(?ims)^#+ *Files to modify.*?(?=^#|\Z)")


async def run(brief: Brief, bench: Bench) -> Report:
    subjects = await asyncio.to_thread(subject.asked, brief.order, bench)
    waiting = bench.forge.waiting
    report = await _verify(subjects, waiting.proof if waiting else None, bench)
    data = {**report.to_json(), "findings": len(report.doubted)}
    if not subjects:
        hint = "Give me a text or files, as in `@aletheia README.md`."
        return Report("aletheia", "Nothing to check", hint, data={**data, "show": True})
    confirmed = [claim for claim in report.claims if claim.status == "confirmed"]
    text = f"{report.summary}.\n\n{listed([*report.doubted, *confirmed])}".strip()
    return Report("aletheia", report.summary, text, data={**data, "show": bool(report.claims)})


async def review(
    reports: Sequence[Report], said: Mapping[str, str], proof: Proof | None, bench: Bench
) -> ClaimReport:
    """An order's spec, last words, commit messages, new comments, docs and imports."""
    latest = {report.agent: report for report in reports}
    texts = {f"<{agent}>": text for agent, text in said.items() if agent in ("dokimasia", "kallos")}
    for agent, last in latest.items():
        if agent in ("techne", "hephaestus") or last.summary == "Answered":
            texts[f"<{agent}>"] = last.text
    subjects = [Subject(Source(text, name)) for name, text in texts.items()]
    commits = latest["mneme"].data.get("commits", ()) if "mneme" in latest else ()
    # A program wrote the list of files.
    subjects += [Subject(Source(c["text"].rpartition("\nFiles: ")[0], "<commit>")) for c in commits]
    if "metis" in latest and "<metis>" not in texts:
        subjects.append(Subject(Source(latest["metis"].text, "<spec>")))
    if proof:
        subjects += await asyncio.to_thread(lambda: subject.changed(bench.forge.changes(), bench))
    waiting = bench.forge.waiting
    report = await _verify(subjects, proof or (waiting.proof if waiting else None), bench)
    if report.doubted or any(claim.citation for claim in report.claims):
        data = {**report.to_json(), "text": report.text}
        bench.emit(StageFinished("aletheia", "done", report.summary, data))
    return report


@contextlib.contextmanager
def overheard(caller: Caller) -> Iterator[dict[str, str]]:
    """Each agent's last words. The tester's and the stylist's are shown, but in no report."""
    said, emit = dict[str, str](), caller.emit

    def listen(event: Event) -> None:
        if isinstance(event, Message) and event.channel == "text":
            said[event.agent] = event.text
        emit(event)

    caller.emit = listen
    try:
        yield said
    finally:
        caller.emit = emit


def listed(claims: Sequence[Claim]) -> str:
    rows = [
        f'- {c.status.title()}: "{c.text}" (`{c.path}:{c.line}`): {c.evidence}'
        for c in claims[:_LISTED]
    ]
    return "\n".join(rows + [f"- and {len(claims) - _LISTED:,} more"] * (len(claims) > _LISTED))


async def _verify(subjects: Sequence[Subject], proof: Proof | None, bench: Bench) -> ClaimReport:
    project, report = await asyncio.to_thread(_by_programs, subjects, proof, bench)
    if cited := [claim for claim in report.claims if claim.citation]:
        why = NOT_LOOKED_UP.replace("--lookup or ", "")
        try:
            if await _may_look_up(cited, bench):
                report, why = await _look_up(report, bench), ""
        except KouraiError as error:
            why = str(error)
        claims = (c.judged((c.status, why)) if c.citation and why else c for c in report.claims)
        report = ClaimReport(tuple(claims))
    if (asked := opinion.left_open(report)) and bench.has_model:
        changed = [each.diff.path for each in subjects if each.diff]
        question = await asyncio.to_thread(opinion.question, asked, project, changed)
        with contextlib.suppress(KouraiError):  # they stay unverifiable
            reply = await bench.caller.once("aletheia", prompt("aletheia"), question)
            report = await asyncio.to_thread(opinion.weigh, reply, asked, report, project)
    return report


async def _look_up(report: ClaimReport, bench: Bench) -> ClaimReport:
    bench.emit(Activity("Aletheia is looking up citations"))
    await asyncio.to_thread(importlib.import_module, "kourai_tui.agents.claims.lookup")
    from kourai_tui.agents.claims import lookup, services

    return await lookup.look_up(report, services.Services(bench.settings.citations))


def _by_programs(
    subjects: Sequence[Subject], proof: Proof | None, bench: Bench
) -> tuple[Project, ClaimReport]:
    forge, workspace = bench.forge, bench.workspace
    tip = forge.snapshot() if forge.ledger.working else forge.ledger.tip
    before = {d.path: textfile.decode(d.old) for d in forge.diff(forge.ledger.base, tip) if d.old}
    project = Project(
        workspace.root, workspace.cwd, bench.trial.python, before, forge.store.paths(tip)
    )
    claims: list[Claim] = []
    for each in subjects:
        found = check_all([each.source], project, proof).claims
        if each.source.path == "<spec>":
            found = _of_spec(each.source, found, project)
        claims += [claim for claim in found if each.is_new(claim.line, claim.text)]
    return project, ClaimReport(tuple(claims))


def _of_spec(spec: Source, found: Sequence[Claim], project: Project) -> tuple[Claim, ...]:
    """A spec tells of what is to come. Its files to modify and its sources must exist already."""
    section = _SPEC_SECTION.search(spec.text)
    text = blank(spec.text[: section.start()], " ") + section[0] if section else ""
    named = check_all([Source(text, spec.path)], project, None).claims
    cited = (claim for claim in found if claim.kind in ("citation", "authority"))
    return (*(claim for claim in named if claim.kind == "file"), *cited)


async def _may_look_up(cited: Sequence[Claim], bench: Bench) -> bool:
    settings, stored = bench.settings, StoredRules(bench.forge.home)
    rules = [rule for rule in await asyncio.to_thread(stored.load) if rule.text == LOOKUP]
    if LOOKUP in settings.permissions.deny or any(rule.action == "deny" for rule in rules):
        return False
    allowed = LOOKUP in settings.permissions.allow or any(r.action == "allow" for r in rules)
    if settings.citations.lookup or allowed:
        return True
    if bench.headless or settings.mode == "strict":
        return False
    names = "; ".join(dict.fromkeys(claim.text for claim in cited))
    reason = "This sends the ids, names, years and titles to Crossref, arXiv and OpenAlex."
    answer = await bench.ask(Permit("aletheia", LOOKUP, names, reason, LOOKUP))
    if answer == "always":
        await asyncio.to_thread(stored.change, lambda old: [*old, Rule("allow", LOOKUP, "project")])
    return answer in ("once", "always")
