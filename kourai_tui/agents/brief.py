"""The agent seam: a brief goes in, a report comes out."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kourai_tui.events import Kind, Outcome
from kourai_tui.providers.base import Image


@dataclass(frozen=True)
class Report:
    """`summary` is one line for the screen, `text` what later stages read, `data` plain JSON."""

    agent: str
    summary: str
    text: str = ""
    outcome: Outcome = "done"
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Brief:
    """
    Attributes:
        order: The user's words, with what they added at the card or during the run.
        files: What the order is about, from the top of the project.
        attached: The text of files and command output that the user pointed to.
        request: What this stage must do, when the work has been sent back to it.
    """

    order: str
    pipeline: tuple[str, ...]
    readback: str = ""
    kind: Kind | None = None
    files: tuple[str, ...] = ()
    reports: tuple[Report, ...] = ()
    attached: str = ""
    images: tuple[Image, ...] = ()
    request: str = ""

    def leads(self, agent: str) -> bool:
        """Whether the order is hers to carry out, and not work of others to check."""
        return next((name for name in self.pipeline if name != "metis"), "metis") == agent

    def describe(self, reader: str) -> str:
        parts = [f"# Order\n{self.order}"]
        parts += [f"Read back as: {self.readback}"] * bool(self.readback)
        parts += [self.attached] * bool(self.attached)
        latest = {report.agent: report for report in self.reports if report.text}
        for agent, report in latest.items():
            if agent != reader:
                title = "Spec" if agent == "metis" else f"{agent.title()}'s report"
                parts.append(f"# {title}\n{report.text}")
        return "\n\n".join(parts)


@functools.cache
def prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text("utf-8").strip()
