"""What one Kourai sends another inside A2A messages, so that a stage can run there.

It travels as JSON in file parts, because a data part turns whole numbers into floats and cannot
hold a file name that is not UTF-8.
"""

import dataclasses
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from kourai_tui import events
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.conversation.memory import Memory
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Kind, Proof
from kourai_tui.proof.verdict import Judged
from kourai_tui.providers.base import Fault
from kourai_tui.state.settings import Permissions, ProofSettings, Slop

VERSION = 1
JSON = "application/vnd.kourai+json"
PACK = "application/x-git-packed-objects"
# The key in a status update's metadata that holds events.
EVENTS = "kourai.events"
# A caller shows a sign of life this often, and its stage is cancelled after a long silence.
PULSE, LEASE = 10.0, 90.0

T = TypeVar("T")


class WireError(KouraiError):
    """The other side sent what this version cannot read."""


@dataclass(frozen=True)
class Offer:
    """Asks which trees of a project the server has. It is answered with `Held`."""

    project: str


@dataclass(frozen=True)
class Held:
    trees: tuple[str, ...]


@dataclass(frozen=True)
class Steer:
    """The user's words for a running task. Without any, only a sign of life."""

    task: str
    words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Terms:
    """The caller's settings that apply there. None of them loosens the server's own gate."""

    rules: Permissions = field(default_factory=Permissions)
    strict: bool = False
    approve_spec: bool = False
    budget: float | None = None
    spent: float = 0.0
    test_command: str = ""
    lint_command: str = ""
    test_timeout: float = 0.0
    proof: ProofSettings = field(default_factory=ProofSettings)
    slop: Slop = field(default_factory=Slop)


@dataclass(frozen=True)
class Job:
    """One stage, or without a `brief` the proof, on the files of `tip`.

    Attributes:
        name: The name of the project's folder.
        folder: Where in the project the user is.
        base: The user's files, which the work is measured against.
        extra: Lines for the proof that a stage measured.
        waiting: The tree of an earlier order's waiting result, and `earlier` its proof.
    """

    project: str
    name: str
    folder: str
    base: str
    tip: str
    brief: Brief | None = None
    kind: Kind | None = None
    orders: tuple[str, ...] = ()
    memory: Memory = field(default_factory=Memory)
    terms: Terms = field(default_factory=Terms)
    extra: Mapping[str, Judged] = field(default_factory=dict)
    waiting: str = ""
    earlier: Proof | None = None

    @property
    def trees(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.base, self.waiting or self.base, self.tip)))


@dataclass(frozen=True)
class Outcome:
    """`stop` says why the work ended early, and `heard` how many steering words she got."""

    tip: str
    report: Report | None = None
    proof: Proof | None = None
    extra: Mapping[str, Judged] = field(default_factory=dict)
    heard: int = 0
    stop: str = ""
    fault: Fault | None = None


@dataclass(frozen=True)
class Said:
    """The answer to a question."""

    text: str | None


_KINDS = (Offer, Held, Steer, Job, Outcome, Said, events.Permit, events.ApproveSpec)
# What a stage may put in its caller's transcript. The course of the order is the caller's to tell.
_RELAYED = (
    *(events.Delta, events.Message, events.Activity, events.Notice, events.Retrying, events.Spent),
    *(events.ToolStarted, events.ToolOutput, events.ToolFinished),
    *(events.TestsRan, events.LintRan, events.Todos),
)


def dump(thing: Any) -> bytes:
    body = {"version": VERSION, "kind": type(thing).__name__, "body": dataclasses.asdict(thing)}
    return json.dumps(body).encode()


def load(data: bytes) -> object:
    try:
        whole = json.loads(data)
        if whole["version"] != VERSION:
            raise WireError("The two machines run versions of Kourai that differ. Upgrade both.")
        kind = {kind.__name__: kind for kind in _KINDS}[whole["kind"]]
        return _adapter(kind).validate_python(whole["body"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise WireError("The message is not one that Kourai wrote.") from error


def expect(kind: type[T], data: bytes) -> T:
    if not isinstance(found := load(data), kind):
        raise WireError("The message is not the one that was due.")
    return found


def dump_events(batch: list[events.Event]) -> str:
    return json.dumps([events.to_json(event) for event in batch])


def load_events(text: str) -> list[events.Event]:
    kinds = {kind.type: kind for kind in _RELAYED}
    try:
        rows = (row for row in json.loads(text) if row["type"] in kinds)
        return [_adapter(kinds[row["type"]]).validate_python(row) for row in rows]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise WireError("Its events are not ones that Kourai wrote.") from error


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
