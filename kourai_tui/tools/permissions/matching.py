"""Matches the user's permission rules against the things that a call would do."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.state.rules import Rule
from kourai_tui.tools.permissions.mode import Ruling

_VERBS = {"allow": "allows", "ask": "asks about", "deny": "denies"}


@dataclass(frozen=True)
class Operation:
    """One thing that a call would do, such as one half of `make && make install`.

    Attributes:
        tool: The tool name that a rule must give.
        subject: What a rule's glob is matched against.
        default: The mode's ruling, which stands if no rule matches.
        always_glob: The glob that an answer of "always" would allow; empty if there is none.
        aliases: Other (tool, subject) spellings of it. Only deny and ask rules see these, so
            that another spelling can neither dodge a ban nor gain an allowance.
        opaque: It may do more than `subject` shows, so only a `*` allow rule covers it.
    """

    tool: str
    subject: str
    default: Ruling
    always_glob: str = ""
    aliases: tuple[tuple[str, str], ...] = ()
    opaque: bool = False

    @property
    def always_rule(self) -> str:
        """The rule that an answer of "always" would store; empty if none could cover this."""
        if self.always_glob and not self.opaque:
            return f"{self.tool}({self.always_glob})"
        return ""


def first_match(rules: Sequence[Rule], operation: Operation) -> Rule | None:
    """Return the first of the rules that applies to the operation."""
    return next((rule for rule in rules if _applies(rule, operation)), None)


def _applies(rule: Rule, operation: Operation) -> bool:
    matches = rule.matches(operation.tool, operation.subject)
    if rule.action == "allow":
        return matches and (rule.pattern == "*" or not operation.opaque)
    return matches or any(rule.matches(tool, subject) for tool, subject in operation.aliases)


def ruling_of(rule: Rule) -> Ruling:
    """Return the rule's action, with a sentence that names the rule."""
    return Ruling(rule.action, f"The {rule.scope} rule {rule.text} {_VERBS[rule.action]} this.")
