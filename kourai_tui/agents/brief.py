"""What an agent is told for her stage: the brief, and her standing prompt."""

import functools
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.agents.order import Order
from kourai_tui.agents.reports import Report, latest_by_agent
from kourai_tui.core.plaintext import paragraphs
from kourai_tui.providers.base import Image


@dataclass(frozen=True)
class Brief:
    """The order, and all that has gathered around it so far.

    Attributes:
        files: The project's files that the order names, from the top of the project.
        reports: What the earlier stages handed back.
        attached: The text of files that the user pointed to.
        request: What this stage must do, when the work has been sent back to it.
    """

    order: Order
    files: tuple[str, ...] = ()
    reports: tuple[Report, ...] = ()
    attached: str = ""
    images: tuple[Image, ...] = ()
    request: str = ""

    def describe(self, reader: str) -> str:
        """The brief as text for one agent's model. Her own earlier report is left out."""
        parts = [f"# Order\n{self.order.text}"]
        if self.order.readback:
            parts.append(f"Read back as: {self.order.readback}")
        parts.append(self.attached)
        for report in latest_by_agent([report for report in self.reports if report.text]):
            if report.agent != reader:
                title = "Spec" if report.agent == "metis" else f"{report.agent.title()}'s report"
                parts.append(f"# {title}\n{report.text}")
        return paragraphs(*parts)


@functools.cache
def prompt(name: str) -> str:
    """The text of `prompts/NAME.md`."""
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text("utf-8").strip()
