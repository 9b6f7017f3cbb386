"""Counts what every model call costs, and enforces the budget."""

from collections import defaultdict
from dataclasses import dataclass, field

from kourai_tui.core.errors import BudgetSpent
from kourai_tui.events import Emit, Event, Spent, Usage


@dataclass
class Meter:
    """A session's spending. `priced` is the part of it whose price is known.

    `others` are the meters of the sessions that share its budget.
    """

    by_agent: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    this_order: Usage = field(default_factory=Usage)
    priced: float = 0.0
    others: list["Meter"] = field(default_factory=list, repr=False, compare=False)

    @property
    def against_budget(self) -> float:
        """What this session and those that share its budget have spent, at known prices."""
        return self.priced + sum(other.priced for other in self.others)

    def share_budget_with(self, other: "Meter") -> None:
        """Count against one budget with `other`, and with all that it shares one with."""
        self.others = [other, *other.others]
        for meter in self.others:
            meter.others.append(self)

    @property
    def total(self) -> Usage:
        """What all agents have used together."""
        return sum(self.by_agent.values(), Usage())

    def add(self, spent: Spent) -> None:
        """Count one model call."""
        self.by_agent[spent.agent] += spent.usage
        self.this_order += spent.usage
        self.priced += spent.usage.cost or 0

    def counting(self, emit: Emit) -> Emit:
        """What passes each event on to `emit`, once it has counted any model call in it."""

        def count_and_emit(event: Event) -> None:
            if isinstance(event, Spent):
                self.add(event)
            emit(event)

        return count_and_emit

    def reset(self) -> None:
        """Start again from nothing."""
        self.by_agent.clear()
        self.this_order = Usage()
        self.priced = 0.0

    def check(self, budget: float | None) -> None:
        """Raise `BudgetSpent` if no further call may be made."""
        if budget is not None and self.against_budget >= budget:
            raise BudgetSpent(
                f"The budget of {dollars(budget)} is spent "
                f"({dollars(self.against_budget)} so far). "
                "The work is kept. Raise it with --budget or /budget to go on."
            )


def dollars(cost: float | None) -> str:
    """A cost in words, with more digits for a small one."""
    if cost is None:
        return "cost unknown"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"
