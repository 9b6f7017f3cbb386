"""Parses, checks and, as a last resort, repairs commit messages."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from kourai_tui.agents.slop.screen import fix, screen
from kourai_tui.events import CommitMessage
from kourai_tui.proof.languages.roles import role
from kourai_tui.state.settings import Slop

TYPES = ("test", "docs", "fix", "feat", "chore", "refactor", "perf", "style", "ci", "build")
_HEADLINE = re.compile(r"[\s#*`>\d.]*([a-z]+)(\([^()\n]+\))?(!?): +(\S.*?)[`*\s]*$")
_FILES = re.compile(r"[\s*_-]*Files?[*_]*:[*_]*(.*)", re.IGNORECASE)
_GIT_COMMAND = re.compile(r"\bgit\s+(?:-\S+\s+(?:[^-\s]\S*\s+)?)*(commit|push|tag)\b")


@dataclass
class ParsedMessage:
    kind: str
    scope: str
    headline: str
    bullets: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    def message(self) -> CommitMessage:
        body = "\n".join(f"- {bullet}" for bullet in self.bullets)
        parts = (
            f"{self.kind}{self.scope}: {self.headline}",
            body,
            f"Files: {', '.join(self.files)}",
        )
        return CommitMessage("\n\n".join(filter(None, parts)), tuple(self.files))


def committable(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if ".claude" not in PurePosixPath(path).parts[:-1]]


def parse(reply: str) -> list[ParsedMessage]:
    drafts: list[ParsedMessage] = []
    listing = False
    for line in reply.splitlines():
        if (files := _FILES.match(line)) and drafts:
            drafts[-1].files += filter(None, (name.strip(" `*") for name in files[1].split(",")))
            listing = not files[1].strip()
        elif (bullet := re.match(r"\s*[-*•] +(.+)", line)) and drafts:
            target = drafts[-1].files if listing else drafts[-1].bullets
            target.append(bullet[1].strip(" `") if listing else bullet[1].strip())
        elif head := _HEADLINE.match(line):
            drafts.append(ParsedMessage(head[1], (head[2] or "") + head[3], head[4]))
            listing = False
        elif line.startswith("  ") and line.strip() and drafts and drafts[-1].bullets:
            drafts[-1].bullets[-1] += f" {line.strip()}"
    return drafts


def problems(reply: str, files: Sequence[str], slop: Slop | None = None) -> list[str]:
    drafts = parse(reply)
    if not drafts:
        return ["There is no message in the form `type(scope): headline`."]
    listed = Counter(path for draft in drafts for path in draft.files)
    found = [
        f"`{draft.kind}` is not an allowed type." for draft in drafts if draft.kind not in TYPES
    ]
    found += [f"`{draft.headline}` has no Files line." for draft in drafts if not draft.files]
    found += [f"{path} is in no message." for path in files if path not in listed]
    found += [f"{path} is in {n} messages." for path, n in listed.items() if n > 1]
    found += [f"{path} is not one of the files to commit." for path in listed if path not in files]
    prose = "\n\n".join(text for draft in drafts for text in (draft.headline, *draft.bullets))
    found += [f'"{word}" is a marketing word.' for word in _praise(prose, slop)]
    return found + ["Leave out git commands."] * bool(_GIT_COMMAND.search(reply))


def _praise(text: str, slop: Slop | None) -> list[str]:
    return [f.word for f in screen(text, settings=slop).findings if f.entry.category == "marketing"]


def repair(reply: str, files: Sequence[str], slop: Slop | None = None) -> list[CommitMessage]:
    """Messages that pass every check, keeping what was sound in the reply."""
    unplaced, kept = list(files), []
    for draft in parse(reply):
        draft.files = [path for path in dict.fromkeys(draft.files) if path in unplaced]
        if draft.files and not _GIT_COMMAND.search(draft.headline):
            unplaced = [path for path in unplaced if path not in draft.files]
            draft.kind = draft.kind if draft.kind in TYPES else "chore"
            draft.headline = fix(draft.headline, settings=slop)
            if _praise(draft.headline, slop):
                draft.headline = f"update {PurePosixPath(draft.files[0]).name}"
            sound = (b for b in draft.bullets if not _GIT_COMMAND.search(b) and ".claude/" not in b)
            plain = (fix(bullet, settings=slop) for bullet in sound)
            draft.bullets = [bullet for bullet in plain if not _praise(bullet, slop)]
            kept.append(draft)
    for kind, side in (("chore", "source"), ("test", "test"), ("docs", "docs")):
        if group := [path for path in unplaced if role(path) == side]:
            first = PurePosixPath(group[0])
            headline = f"update {first.name}" + f" and {len(group) - 1} more" * (len(group) > 1)
            bullets = [f"Changed {path}" for path in group[:10]]
            kept.append(
                ParsedMessage(
                    kind, f"({first.parent.name or first.stem})", headline, bullets, group
                )
            )
    return [draft.message() for draft in kept]
