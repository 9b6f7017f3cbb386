"""Aidos: keeps slop out of what the agents write for people."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.agents.context import OrderContext
from kourai_tui.agents.reports import Answer, CodeChange, CommitDrafts, Report
from kourai_tui.agents.slop import rewrite
from kourai_tui.agents.slop.screen import SlopFinding, SlopReport, find, fix_document
from kourai_tui.agents.validator_input import document, subject
from kourai_tui.agents.validator_input.document import Document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.agents.validator_input.subject import Subject
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import paragraphs
from kourai_tui.events import Message, StageFinished
from kourai_tui.state import files
from kourai_tui.state.settings import Slop

_LISTED = 40
_COMMIT_PROSE = re.compile(r"(?s)(?<=: ).*(?=\n\nFiles: )")


@dataclasses.dataclass
class ScreenedText:
    """A text as Aidos has left it. `theirs` holds the sentences that are the user's own."""

    subject: Subject
    document: Document
    settings: Slop

    def __post_init__(self) -> None:
        source, is_new = self.subject.source, self.subject.is_new
        findings = list(find(source, self.settings))
        self.theirs = {self._context(source, f) for f in findings if not is_new(f.line, f.word)}
        self.found = [finding for finding in findings if self.is_hers(source, finding)]

    @property
    def source(self) -> Source:
        return Source(self.document.text, self.subject.source.path)

    def is_hers(self, source: Source, finding: SlopFinding) -> bool:
        return self._context(source, finding) not in self.theirs

    def left(self) -> list[SlopFinding]:
        source = self.source
        return [f for f in find(source, self.settings) if self.is_hers(source, f)]

    def remove(self) -> None:
        if self.found:
            path = self.subject.source.path
            self.document = fix_document(self.document, path, self.settings, self.is_hers)

    def sentences(self) -> list[rewrite.Sentence]:
        """Those that are flagged, and that the change wrote whole."""
        flagged = rewrite.sentences(source := self.source, self.left() if self.found else ())
        old = set(self.subject.diff.old_lines) if self.subject.diff else set()
        rows = source.text.split("\n")
        return [s for s in flagged if not any(rows[line - 1] in old for line in s.lines)]

    @staticmethod
    def _context(source: Source, finding: SlopFinding) -> str:
        """Names a finding in a way that outlasts edits to other sentences."""
        return source.text[slice(*source.sentence(finding.offset))]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SlopScreening(Report):
    """What Aidos found when she was asked directly."""

    found: SlopReport

    @property
    def has_findings(self) -> bool:
        """Whether there is any slop."""
        return not self.found.clean

    def to_data(self) -> dict[str, Any]:
        """The findings in their documented form."""
        return {**self.found.to_json(), "show": self.show, "text": self.text}


async def run(brief: Brief, context: OrderContext) -> SlopScreening:
    """Asked directly, she reports and proposes. She changes no file."""
    subjects = await asyncio.to_thread(subject.asked, brief.order.text, context)
    if not subjects:
        hint = "Give me a text or files, as in `@aidos README.md`."
        return SlopScreening("aidos", "Nothing to screen", hint, found=SlopReport(), show=True)
    drafts = await asyncio.to_thread(_drafts, subjects, context.settings.slop)
    await _improve(drafts, context)
    report = SlopReport(tuple(finding for draft in drafts for finding in draft.found))
    if report.clean:
        return SlopScreening("aidos", report.summary, "No slop.", found=report)
    text = paragraphs(f"{report.summary}.", _listed(report.findings), *map(_proposal, drafts))
    return SlopScreening("aidos", report.summary, text, found=report, show=True)


async def screen_texts(
    texts: Sequence[str], what: str, brief: Brief, context: OrderContext
) -> list[str]:
    """The texts without their slop. A summary is not worth a model call for a low finding."""
    subjects = [Subject(Source(Document(text, "utf-8").text, f"<{what}>")) for text in texts]
    drafts = await asyncio.to_thread(_drafts, subjects, _settings(brief, context))
    found = [finding for draft in drafts for finding in draft.found]
    if not found or (what == "summary" and all(f.entry.severity == "low" for f in found)):
        return list(texts)
    await _improve(drafts, context)
    await _tell(drafts, f"the {what}", context)
    return [draft.document.text for draft in drafts]


async def screen_report(report: Report, brief: Brief, context: OrderContext) -> Report:
    """The report without the slop in what a model wrote for it.

    Metis has her spec screened before the user sees it, and programs write the other reports.
    """
    if isinstance(report, Answer | CodeChange):
        [text] = await screen_texts([report.text], "summary", brief, context)
        return dataclasses.replace(report, text=text)
    if isinstance(report, CommitDrafts) and report.commits:
        return await _screen_commits(report, brief, context)
    return report


async def _screen_commits(
    report: CommitDrafts, brief: Brief, context: OrderContext
) -> CommitDrafts:
    """Screen each message between its `type(scope): ` and its list of files."""
    matches = [_COMMIT_PROSE.search(commit.text) for commit in report.commits]
    prose = [match[0] if match else "" for match in matches]
    screened = await screen_texts(prose, "commit message", brief, context)
    commits = []
    for commit, match, words in zip(report.commits, matches, screened, strict=True):
        text = commit.text
        if match:
            text = text[: match.start()] + words + text[match.end() :]
        commits.append(dataclasses.replace(commit, text=text))
    text = paragraphs(*(commit.text for commit in commits))
    return dataclasses.replace(report, text=text, commits=tuple(commits))


async def screen_files(brief: Brief, context: OrderContext, seen: set[tuple[str, bytes]]) -> None:
    """Edits the comments and docs that the work added. `seen` holds the files that she has read."""

    def read() -> list[ScreenedText]:
        diffs = [diff for diff in context.forge.changes() if (diff.path, diff.new) not in seen]
        seen.update((diff.path, diff.new) for diff in diffs)
        drafts = _drafts(subject.changed(diffs, context), _settings(brief, context))
        return [draft for draft in drafts if draft.found]

    def write() -> None:
        for draft in drafts:
            diff = draft.subject.diff
            assert diff
            file, data = context.workspace.root / diff.path, draft.document.encode()
            with context.project.guarded():
                # In place, the user may have saved the file while the model was answering.
                if data != diff.new and file.is_file() and file.read_bytes() == diff.new:
                    files.rewrite(file, data)
                    seen.add((diff.path, data))

    if drafts := await asyncio.to_thread(read):
        await _improve(drafts, context)
        await asyncio.to_thread(write)
        await _tell(drafts, "new comments and docs", context)


def _drafts(subjects: Sequence[Subject], settings: Slop) -> list[ScreenedText]:
    drafts = []
    for each in subjects:
        stored = document.read(each.diff.new) if each.diff else None
        drafts.append(ScreenedText(each, stored or Document(each.source.text, "utf-8"), settings))
    return drafts


def _settings(brief: Brief, context: OrderContext) -> Slop:
    """A word that the user put in quotation marks is one that they asked for."""
    orders = Source("\n\n".join((brief.order.text, *context.forge.state.orders)))
    bare = orders.text.translate(dict.fromkeys(map(ord, "\"'`“”‘’"), " "))
    slop = context.settings.slop
    quoted = {f.word for f in find(Source(bare), slop) if orders.guarded[f.offset] != f.word[0]}
    return dataclasses.replace(slop, ignore=(*slop.ignore, *sorted(quoted)))


async def _improve(drafts: Sequence[ScreenedText], context: OrderContext) -> None:
    """Rules first; then one model call for all that is left."""

    def by_rule() -> list[list[rewrite.Sentence]]:
        for draft in drafts:
            draft.remove()
        return [draft.sentences() for draft in drafts]

    flagged = await asyncio.to_thread(by_rule)
    asked = [sentence for sentences in flagged for sentence in sentences][:_LISTED]
    if not (asked and context.has_model):
        return
    try:
        reply = await context.caller.once("aidos", prompt("aidos"), rewrite.question(asked))
    except KouraiError:
        return  # the findings are still reported
    edits = rewrite.answers(reply, asked, drafts[0].settings)
    for draft, sentences in zip(drafts, flagged, strict=True):
        draft.document = draft.document.with_edits(edits[s] for s in sentences if s in edits)


async def _tell(drafts: Sequence[ScreenedText], where: str, context: OrderContext) -> None:
    report = SlopReport(tuple(finding for draft in drafts for finding in draft.found))
    left = await asyncio.to_thread(lambda: [f for draft in drafts for f in draft.left()])
    mended = len(report.findings) - len(left)
    done = [f"{mended} mended"] * (mended > 0) + [f"{len(left)} flagged"] * bool(left)
    if left:
        context.emit(Message("aidos", _listed(left)))
    data = {**report.to_json(), "text": report.text, "left": len(left)}
    context.emit(StageFinished("aidos", "done", f"Slop in {where}: {', '.join(done)}", data))


def _listed(findings: Sequence[SlopFinding]) -> str:
    rows = ["- `{}`: {}".format(*str(finding).split(": ", 1)) for finding in findings[:_LISTED]]
    return "\n".join(rows + [f"- and {len(findings) - _LISTED:,} more"] * (len(findings) > _LISTED))


def _proposal(draft: ScreenedText) -> str:
    old, new = draft.subject.source, draft.document.text
    if old.text == new:
        return ""
    if old.path.startswith("<"):
        return f"In plain words:\n\n{new}"
    had = set(old.text.split("\n"))
    rows = [f"{n}: {row}" for n, row in enumerate(new.split("\n"), 1) if row not in had]
    return "\n".join([f"In plain words, {old.path} would read:\n\n````", *rows[:_LISTED], "````"])
